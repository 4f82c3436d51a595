"""A checked cohort: patients, their outcomes and their results in time order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError

Column: TypeAlias = np.ndarray | pd.Categorical
"""A covariate: floats with NaN where missing, or categories with text levels."""

_TIMES = ("times", "follow_up", "entry", "transplant_time")


@dataclass(frozen=True, eq=False)
class Cohort:
    """n patients with r results, grouped by patient and in time order within each.

    Build one with `from_frame` or `from_arrays`, which check and sort. Times are in `time_unit`
    and count from each patient's own start. Results may come before it, or before entry.
    """

    ids: np.ndarray  # (n,) text, in order of first appearance
    follow_up: np.ndarray  # (n,) time of any event or last contact; NaN if no outcome was given
    event: np.ndarray  # (n,) True if follow-up ended in the event
    entry: np.ndarray  # (n,) time at which the patient came under observation
    transplant_time: np.ndarray  # (n,) NaN if never transplanted
    offsets: np.ndarray  # (n + 1,) patient i owns results offsets[i]:offsets[i + 1]
    times: np.ndarray  # (r,)
    markers: Mapping[str, np.ndarray]  # (r,) as measured; NaN where not measured that day
    patient_covariates: Mapping[str, Column] = field(default_factory=dict)  # (n,)
    result_covariates: Mapping[str, Column] = field(default_factory=dict)  # (r,) change over time
    time_unit: str = "years"
    start_day: np.ndarray | None = None  # (n,) time zero in days since 1970, if dates were given
    # By name, (n,) True if follow-up ended in that event, which rules out the one of interest.
    competing: Mapping[str, np.ndarray] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()  # sentences that count what the import left out; no ids

    @classmethod
    def from_arrays(
        cls,
        *,
        ids: ArrayLike,
        patient: ArrayLike,
        times: ArrayLike,
        markers: Mapping[str, ArrayLike],
        follow_up: ArrayLike = np.nan,
        event: ArrayLike = False,
        entry: ArrayLike = 0.0,
        transplant_time: ArrayLike = np.nan,
        patient_covariates: Mapping[str, Column] | None = None,
        result_covariates: Mapping[str, Column] | None = None,
        time_unit: str = "years",
        start_day: ArrayLike | None = None,
        competing: Mapping[str, ArrayLike] | None = None,
        left_out: Sequence[str] = (),
    ) -> Cohort:
        """Results may come in any order; `patient` gives each one's position in `ids`."""
        if time_unit not in DAYS_IN:
            raise InputError(f"Unknown time unit '{time_unit}'. Choose from {', '.join(DAYS_IN)}.")
        names = np.asarray(ids, dtype=object)
        owner, when = np.asarray(patient, dtype=np.int64), np.asarray(times, dtype=float)
        order = np.lexsort((when, owner))

        def per_patient(values: ArrayLike, kind: type = float) -> np.ndarray:
            return np.broadcast_to(np.asarray(values, dtype=kind), names.shape).copy()

        cohort = cls(
            ids=names,
            follow_up=per_patient(follow_up),
            event=per_patient(event, bool),
            entry=per_patient(entry),
            transplant_time=per_patient(transplant_time),
            offsets=_offsets(np.bincount(owner, minlength=len(names))),
            times=when[order],
            markers={name: np.asarray(v, dtype=float)[order] for name, v in markers.items()},
            patient_covariates=dict(patient_covariates or {}),
            result_covariates={name: v[order] for name, v in (result_covariates or {}).items()},
            time_unit=time_unit,
            start_day=None if start_day is None else per_patient(start_day),
            competing={name: per_patient(had, bool) for name, had in (competing or {}).items()},
            left_out=tuple(left_out),
        )
        cohort._check()
        return cohort

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        id: str,
        time: str,
        markers: Sequence[str],
        follow_up: str | None = None,
        event: str | None = None,
        entry: str | None = None,
        transplant_time: str | None = None,
        covariates: Sequence[str] = (),
        time_unit: str = "years",
        competing: Sequence[str] = (),
    ) -> Cohort:
        """From a tidy, typed frame with one row a result. `event` is a true/false column, and so
        is each of `competing`, which gives its name to that event.

        Files as hospitals save them go through `coxian_app.importing` instead.
        """
        outcomes = {
            "follow_up": follow_up,
            "event": event,
            "entry": entry,
            "transplant_time": transplant_time,
        }
        competing = [competing] if isinstance(competing, str) else competing
        numeric = [time, *markers, *filter(None, outcomes.values()), *competing]
        for name in (id, *numeric, *covariates):
            if name not in frame:
                raise InputError(f"There is no column '{name}'. Check its spelling.")
            if name in numeric and not pd.api.types.is_numeric_dtype(frame[name]):
                raise InputError(f"Column '{name}' is not numeric. Convert it to numbers.")
        for name in filter(None, (id, follow_up, event)):
            if frame[name].isna().any():
                raise InputError(f"Column '{name}' has empty cells. Fill them or drop those rows.")
        for name in filter(None, (event, *competing)):
            if not frame[name].isin([0, 1]).all():
                raise InputError(
                    f"Column '{name}' must be true or false. Compare it with your code."
                )
        patient, ids = pd.factorize(frame[id])
        first = np.unique(patient, return_index=True)[1]

        def changes(name: str) -> np.ndarray:
            codes = pd.factorize(frame[name])[0]
            return codes != codes[first][patient]

        def column(name: str) -> Column:
            if pd.api.types.is_numeric_dtype(frame[name]):
                return frame[name].to_numpy(float)
            return pd.Categorical(frame[name].astype("str"))

        for name in filter(None, (*outcomes.values(), *competing)):
            if (conflict := changes(name)).any():
                raise InputError(
                    f"Patient {ids[patient[conflict.argmax()]]} has more than one value in column "
                    f"'{name}'. Give each patient one outcome."
                )
        varying = [name for name in covariates if changes(name).any()]
        given = {key: frame[name].to_numpy(float)[first] for key, name in outcomes.items() if name}
        return cls.from_arrays(
            ids=ids.astype("str"),
            patient=patient,
            times=frame[time],
            markers={name: frame[name] for name in markers},
            patient_covariates={n: column(n)[first] for n in covariates if n not in varying},
            result_covariates={name: column(name) for name in varying},
            time_unit=time_unit,
            competing={name: frame[name].to_numpy(bool)[first] for name in competing},
            **given,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} patients, {self.event.sum():,} events, {len(self.times):,} results"
        return f"<Cohort of {sizes} of {', '.join(self.markers)}; time in {self.time_unit}>"

    @cached_property
    def counts(self) -> np.ndarray:
        """(n,) results of each patient."""
        return np.diff(self.offsets)

    @cached_property
    def competed(self) -> np.ndarray:
        """(n,) True if follow-up ended in any competing event."""
        return np.any([np.zeros(len(self), bool), *self.competing.values()], axis=0)

    @cached_property
    def joins(self) -> np.ndarray:
        """(n,) when each patient is first both under observation and possible to forecast."""
        first = np.append(self.times, np.inf)[np.where(self.counts > 0, self.offsets[:-1], -1)]
        return np.maximum(self.entry, first)

    @property
    def covariates(self) -> dict[str, Column]:
        """The patients' and then the results', so they differ in length."""
        return {**self.patient_covariates, **self.result_covariates}

    def at_risk(self, at: np.ndarray | float) -> np.ndarray:
        """(n,) who has joined by `at` and is followed beyond it."""
        return (self.joins <= just_after(at)) & (self.follow_up > just_after(at))

    def with_causes(self, names: Iterable[str]) -> Cohort:
        """With just these competing events, in this order, and any other as a censoring."""
        nobody = np.zeros(len(self), bool)
        return replace(self, competing={name: self.competing.get(name, nobody) for name in names})

    def for_cause(self, name: str) -> Cohort:
        """With a competing event as the event, and every other as a censoring."""
        return replace(self, event=self.competing[name], competing={})

    def entering(self, times: np.ndarray) -> Cohort:
        """With each patient at risk only from these times (n,)."""
        return replace(self, entry=np.minimum(times, self.follow_up))

    def gaps(self) -> np.ndarray:
        """The times between each patient's successive results, without those of zero."""
        steps = np.diff(self.times)[np.diff(self.patient) == 0]
        return steps[steps > 0]

    @cached_property
    def patient(self) -> np.ndarray:
        """(r,) position of each result's patient."""
        return np.repeat(np.arange(len(self)), self.counts)

    def at_results(self, name: str) -> Column:
        """(r,) a covariate beside each result."""
        if name in self.result_covariates:
            return self.result_covariates[name]
        return self.at_baseline(name)[self.patient]

    def at_baseline(self, name: str) -> Column:
        """(n,) a covariate for each patient; one that changes is taken at the first result."""
        if name in self.patient_covariates:
            return self.patient_covariates[name]
        if name not in self.result_covariates:
            raise InputError(f"The cohort has no covariate '{name}'. Add that column.")
        first = np.where(self.counts > 0, self.offsets[:-1], -1)
        return pd.api.extensions.take(self.result_covariates[name], first, allow_fill=True)

    def take(self, patients: ArrayLike) -> Cohort:
        """The patients at these positions, in that order (repeats allowed), or under this mask."""
        chosen = np.asarray(patients)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        counts = self.counts[chosen]
        offsets = _offsets(counts)
        rows = np.repeat(self.offsets[chosen] - offsets[:-1], counts) + np.arange(offsets[-1])
        return replace(
            self._with_results(rows, offsets),
            ids=self.ids[chosen],
            follow_up=self.follow_up[chosen],
            event=self.event[chosen],
            entry=self.entry[chosen],
            transplant_time=self.transplant_time[chosen],
            start_day=None if self.start_day is None else self.start_day[chosen],
            competing={name: had[chosen] for name, had in self.competing.items()},
            patient_covariates={name: v[chosen] for name, v in self.patient_covariates.items()},
        )

    def by_id(self) -> Cohort:
        """In the order of the ids, which sums and samples follow so that no file's order counts."""
        order = np.argsort(self.ids.astype(str), kind="stable")
        return self if (order == np.arange(len(self))).all() else self.take(order)

    def keep_results(self, keep: np.ndarray) -> Cohort:
        """The same patients with only the results under this (r,) mask."""
        if keep.all():
            return self
        counts = np.bincount(self.patient[keep], minlength=len(self))
        return self._with_results(keep, _offsets(counts))

    def results_of(self, marker: str) -> Cohort:
        """The same patients with only the results in which this marker was measured."""
        return self.keep_results(~np.isnan(self.markers[marker]))

    def without_unused_levels(self) -> Cohort:
        """With only the categories that these patients have."""

        def trimmed(columns: Mapping[str, Column]) -> dict[str, Column]:
            return {
                name: each.remove_unused_categories() if isinstance(each, pd.Categorical) else each
                for name, each in columns.items()
            }

        return replace(
            self,
            patient_covariates=trimmed(self.patient_covariates),
            result_covariates=trimmed(self.result_covariates),
        )

    def up_to(self, at: ArrayLike) -> Cohort:
        """The same patients with only the results known by `at`: one time, or one each."""
        limit = np.broadcast_to(np.asarray(at, dtype=float), len(self))
        return self.keep_results(self.times <= just_after(limit)[self.patient])

    def in_unit(self, time_unit: str) -> Cohort:
        """The same patients with every time in another unit."""
        if time_unit == self.time_unit:
            return self
        scale = DAYS_IN[self.time_unit] / DAYS_IN[time_unit]
        times = {name: getattr(self, name) * scale for name in _TIMES}
        return replace(self, time_unit=time_unit, **times)

    def since(self, origin: float) -> Cohort:
        """The same patients with every time counted from `origin`."""
        if origin == 0:
            return self
        times = {name: getattr(self, name) - origin for name in _TIMES}
        return replace(self, start_day=None, **times)

    def _with_results(self, rows: np.ndarray, offsets: np.ndarray) -> Cohort:
        return replace(
            self,
            offsets=offsets,
            times=self.times[rows],
            markers={name: values[rows] for name, values in self.markers.items()},
            result_covariates={name: v[rows] for name, v in self.result_covariates.items()},
        )

    def _check(self) -> None:
        def refuse(wrong: np.ndarray, ids: np.ndarray, problem: str) -> None:
            if wrong.any():
                raise InputError(f"Patient {ids[wrong.argmax()]} {problem}")

        owners = self.ids[self.patient]
        refuse(
            ~np.isfinite(self.times),
            owners,
            "has a result with a missing time. Correct the time or remove the row.",
        )
        for name, values in self.markers.items():
            refuse(np.isinf(values), owners, f"has an infinite '{name}'. Correct or remove it.")
        refuse(
            (self.follow_up < self.entry.clip(max=0)) | np.isinf(self.follow_up),
            self.ids,
            "has a negative or infinite follow-up time. Correct it or remove the patient.",
        )
        refuse(
            ~np.isfinite(self.entry) | (self.entry > self.follow_up),
            self.ids,
            "has an entry time that is missing or after the end of follow-up. Correct it.",
        )
        refuse(
            self.transplant_time < self.entry.clip(max=0),
            self.ids,
            "has a negative transplant time. Correct it, or leave it empty if there was none.",
        )
        refuse(
            np.sum([self.event, *self.competing.values()], axis=0) > 1,
            self.ids,
            "has two events at once. Keep only the one that came first.",
        )


def require_cohort(given: object) -> None:
    if not isinstance(given, Cohort):
        raise InputError(
            f"This needs a Cohort, not a {type(given).__name__}. Say what its columns mean with "
            "Cohort.from_frame(frame, id=..., time=..., markers=[...], follow_up=..., event=...)."
        )


def just_after(times: np.ndarray | float) -> np.ndarray:
    """A limit that keeps what happened on the day itself when a change of unit has rounded it."""
    return times + 1e-12 * np.abs(times)


def even_sample(size: int, most: int) -> np.ndarray:
    """Evenly spaced positions, with the first and the last: all of them, if there are few."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
