"""What each column and status value means, and the rules that the analyst has chosen."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from coxian_app.importing.names import DAYS_PER, code, key, listed, with_unit
from coxian_app.importing.rules import RULES, split_key
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError

TIME_ROLES = ("time", "follow_up", "event_time", "entry", "transplant_time")
MEANINGS = ("censored", "transplant", "competing", "event")
SETTLED = ("scopes", "levels", "bounds", "usual", "sizes", "floors", "qualifiers", "aliases")
"""Fields that an import fills in for each column, and that no option or form sets."""

FIRST_RESULT = "first-result"
"""As `Mapping.start`: each patient's clock starts on the date of their first row."""


@dataclass(frozen=True)
class Seen:
    """How much of a finding there was when its rule was chosen."""

    rows: int
    share: float  # of the table's rows
    values: tuple[str, ...] = ()  # such as units

    def together_with(self, other: Seen) -> Seen:
        values = tuple(sorted({*self.values, *other.values}))
        return Seen(max(self.rows, other.rows), max(self.share, other.share), values)


@dataclass(frozen=True)
class Mapping:
    """How to read a cohort's files. Holds nothing about any one patient.

    Names match headers in any letter case or spacing, with or without a unit in brackets. The
    cohort's markers and covariates take the names given here.
    """

    id: str
    time: str  # of each result: elapsed, or a date
    markers: tuple[str, ...]  # columns, or values of the `test` column
    follow_up: str | None = None  # time or date of the event or of last contact
    status: str | None = None
    event_values: tuple[str, ...] = ()
    transplant_values: tuple[str, ...] = ()
    censored_values: tuple[str, ...] | None = None  # None: the one value that is left
    event_time: str | None = None  # time or date of the event, empty for those without one
    start: str | None = None  # the date that is time zero, or FIRST_RESULT
    entry: str | None = None
    transplant_time: str | None = None
    covariates: tuple[str, ...] = ()
    # A lab extract has a row for each test, with its name, value and perhaps unit.
    test: str | None = None
    value: str | None = None
    unit: str | None = None
    patients_id: str | None = None  # if the patients table names its id column differently
    sheet: str | None = None
    patients_sheet: str | None = None
    sheet_guessed: bool = False  # so nobody has yet passed over other sheets like it
    time_unit: str = "years"  # of the cohort, and of elapsed times unless `column_units` says
    column_units: dict[str, str] = field(default_factory=dict)
    marker_units: dict[str, str] = field(default_factory=dict)
    log_markers: tuple[str, ...] = ()
    event_name: str = "death"
    rules: dict[str, str] = field(default_factory=dict)  # by `rules.rule_key`
    # Settled by the first import, so that later rows cannot change how earlier ones are read.
    kinds: dict[str, str] = field(default_factory=dict)  # covariate -> number | category
    scopes: dict[str, str] = field(default_factory=dict)  # covariate -> patient | result
    levels: dict[str, list[str]] = field(default_factory=dict)  # spellings of each category
    bounds: dict[str, list[float]] = field(default_factory=dict)  # 999 outside is a placeholder
    usual: dict[str, float] = field(default_factory=dict)  # size of a steady column; 0 if not
    qualifiers: dict[str, str] = field(default_factory=dict)  # see names.qualifier
    # Events that rule out the one of interest, each with its name; '' is named by the import.
    competing_values: dict[str, str] = field(default_factory=dict)  # by status value
    competing_times: dict[str, str] = field(default_factory=dict)  # by column of times or dates
    others_censored: bool = False  # however many are left, as mappings saved by 0.1 read them
    aliases: dict[str, list[str]] = field(default_factory=dict)  # later names of a column or test
    seen: dict[str, Seen] = field(default_factory=dict)  # what each rule was chosen for
    sizes: dict[str, list[float]] = field(default_factory=dict)  # see suspects.size
    floors: dict[str, float] = field(default_factory=dict)  # for zeros on the log scale

    def __post_init__(self) -> None:
        for entry in fields(self):
            given, kind = getattr(self, entry.name), str(entry.type)
            if kind.startswith("tuple") and given is not None:
                names = [given] if isinstance(given, str | int) else given
                object.__setattr__(self, entry.name, tuple(dict.fromkeys(map(str, names))))
            elif kind.startswith("dict"):
                object.__setattr__(self, entry.name, dict(given))
            elif kind != "bool" and given is not None and not isinstance(given, str):
                raise InputError(f"The mapping's '{entry.name}' must be text.")
        self._check_roles()
        self._check_choices()
        self._check_settled()

    @property
    def time_columns(self) -> list[str]:
        start = None if self.start == FIRST_RESULT else self.start
        roles = (self.time, start, self.follow_up, self.event_time, self.entry)
        return [name for name in (*roles, self.transplant_time, *self.competing_times) if name]

    @property
    def status_values(self) -> dict[str, tuple[str, ...]]:
        """By meaning."""
        return {meaning: tuple(getattr(self, f"{meaning}_values") or ()) for meaning in MEANINGS}

    @property
    def columns(self) -> list[str]:
        """Every name that may be a column of the files."""
        others = (self.id, self.patients_id, self.status, self.test, self.value, self.unit)
        named = [*filter(None, others), *self.time_columns, *self.markers, *self.covariates]
        return [*named, *(alias for name in named for alias in self.aliases.get(name, ()))]

    def with_rules(self, choices: dict[str, str]) -> Mapping:
        """These choices in place of the saved ones, to cover whatever the next file holds."""

        def stands(saved: str) -> bool:
            rule, column = split_key(saved)
            made = {(other, key(name)) for other, name in map(split_key, choices)}
            return not {(rule, ""), (rule, key(column))} & made

        rules = {saved: choice for saved, choice in self.rules.items() if stands(saved)}
        seen = {saved: each for saved, each in self.seen.items() if stands(saved)}
        return replace(self, rules=rules | choices, seen=seen)

    def label(self, marker: str) -> str:
        return with_unit(marker, self.marker_units.get(marker))

    def only(self, names: Iterable[str]) -> Mapping:
        """With just these markers and covariates: a model's file says nothing of the others."""
        used = set(names)
        kept = used | set(self.time_columns)
        settled: dict[str, Any] = {
            entry: {name: value for name, value in getattr(self, entry).items() if name in kept}
            for entry in ("marker_units", "kinds", *SETTLED)
        }
        unused = {*self.markers, *self.covariates} - kept
        for entry in ("rules", "seen"):
            saved = getattr(self, entry)
            settled[entry] = {k: saved[k] for k in saved if split_key(k)[1] not in unused}
        return replace(
            self,
            **settled,
            markers=tuple(name for name in self.markers if name in used),
            log_markers=tuple(name for name in self.log_markers if name in used),
            covariates=tuple(name for name in self.covariates if name in used),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Any) -> Mapping:
        try:
            if "qualifiers" in saved and "others_censored" not in saved:
                saved = _from_first_release(saved)
            return cls(**saved)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"This is not a saved mapping ({error}). Save it again.") from error

    def _check_roles(self) -> None:
        if not (self.id and self.time):
            raise InputError("Choose the columns that hold the patient's id and the result's time.")
        if not self.markers:
            raise InputError("Choose at least one marker.")
        if bool(self.test) != bool(self.value):
            raise InputError("A lab extract needs both its test-name column and its value column.")
        roles: dict[str, str] = {}
        for role, names in (
            ("the id", [self.id]),
            ("the time of the result", [self.time]),
            # Two tables may each have a column called 'time'.
            ("the follow-up time", [self.follow_up] * (self.follow_up != self.time)),
            ("the status", [self.status]),
            ("a marker", self.markers),
        ):
            for name in filter(None, names):
                if roles.setdefault(name, role) != role:
                    raise InputError(
                        f"Column '{name}' is both {roles[name]} and {role}. Give it one meaning."
                    )
        if len({name.casefold() for name in self.markers}) < len(self.markers):
            raise InputError(f"The markers {listed(self.markers)} name one twice. Give it once.")
        for name in self.competing_times:
            if name in (self.follow_up, self.event_time, self.transplant_time, self.time):
                raise InputError(
                    f"Column '{name}' is the time of a competing event, and has another meaning "
                    "too. Give it one."
                )
        ends = (self.follow_up, self.status, self.event_time, *self.competing_times)
        outcomes = {key(name) for name in ends if name}
        for name in self.covariates:
            if key(name) == key(self.id):
                raise InputError(f"Column '{name}' is the id. Remove it from the covariates.")
            if key(name) in outcomes:
                raise InputError(
                    f"Column '{name}' is part of the outcome, so it cannot be a covariate. "
                    "Remove it from the covariates."
                )
        for name in self.log_markers:
            if name not in self.markers:
                raise InputError(
                    f"'{name}' is not a marker, so it cannot take the log scale (--log). "
                    f"The markers are {listed(self.markers)}."
                )

    def _check_choices(self) -> None:
        for name in (*self.competing_values.values(), *self.competing_times.values()):
            if code(str(name)) == code(self.event_name):
                raise InputError(
                    f"The event and a competing event are both called '{name}'. Rename one "
                    "(--event-name TEXT, or --competing VALUE=NAME)."
                )
        meanings = self.status_values.values()
        codes = [each for values in meanings for each in {code(value) for value in values}]
        if twice := {each for each in codes if codes.count(each) > 1}:
            raise InputError(f"Status {listed(twice)} has two meanings. Give it one.")
        _choose("time unit", [self.time_unit], DAYS_IN)
        _choose("time unit", self.column_units.values(), DAYS_PER)
        _choose("kind of covariate", self.kinds.values(), ("number", "category"))
        _choose("scope of covariate", self.scopes.values(), ("patient", "result"))
        for saved, choice in self.rules.items():
            name, column = split_key(saved)
            _choose("rule", [name], RULES)
            rule = RULES[name]
            if column and not rule.per_column:
                raise InputError(f"The rule for {rule.subject} takes no column ({rule.option} X).")
            if not (isinstance(choice, str) and rule.action(choice)):
                typed = [rule.typed.placeholder] if rule.typed else []
                choices = ", ".join([*rule.choices, *typed])
                raise InputError(f"Unknown rule for {rule.subject}: '{choice}'. Give {choices}.")

    def _check_settled(self) -> None:
        """For a file edited by hand: `from_dict` words what this raises."""
        self.bounds.update({n: [float(low), float(high)] for n, (low, high) in self.bounds.items()})
        self.usual.update({name: float(size) for name, size in self.usual.items()})
        self.sizes.update(
            {n: [*map(float, (a, b, c, d))] for n, (a, b, c, d) in self.sizes.items()}
        )
        self.floors.update({name: float(floor) for name, floor in self.floors.items()})
        for lists in (self.levels, self.aliases):
            lists.update({name: list(map(str, each)) for name, each in lists.items()})
        for name, each in self.seen.items():
            seen = Seen(**each) if isinstance(each, dict) else Seen(**asdict(each))
            self.seen[name] = Seen(int(seen.rows), float(seen.share), tuple(map(str, seen.values)))
        for texts in (
            self.marker_units,
            self.qualifiers,
            self.competing_values,
            self.competing_times,
        ):
            texts.update({name: str(text) for name, text in texts.items()})


def _from_first_release(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 0.1 censored every status that was not named, and counted whole days."""
    rules = {"time_of_day": "ignore"} if saved.get("start") else {}
    censored = saved.get("censored_values") is None
    return saved | {"others_censored": censored, "rules": rules | saved.get("rules", {})}


def _choose(what: str, given: Iterable[str], choices: Iterable[str]) -> None:
    for choice in given:
        if choice not in list(choices):
            raise InputError(f"Unknown {what} '{choice}'. Choose from {', '.join(choices)}.")
