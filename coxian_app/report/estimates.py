"""The tables of the survival model's estimates. They need the model alone, and no patients."""

from dataclasses import replace
from typing import Any

import numpy as np

from coxian_app.formatting import (
    count,
    four_figures,
    p_value,
    per,
    plural,
    singular,
    tenths,
    two_places,
)
from coxian_app.report.content import Column, Table
from coxian_app.report.wording import METHODS, at_origin, log_units
from coxian_core.bootstrap import Bootstrap, survival_parameters
from coxian_core.candidates import Candidate
from coxian_core.linear.significance import likelihood_ratio, wald
from coxian_core.model import FittedModel
from coxian_core.phase_type.coxian import Coxian
from coxian_core.uncertainty import standard_errors

LARGEST_FACTOR = 1e6
LONGEST_STAY = 10  # times the length of follow-up
NO_RATIO = "exp(−α) is not a hazard ratio"


def factor(value: float | None) -> str:
    """Per unit of a term that never varies by a unit, it can be of any size."""
    if value is not None and (value > LARGEST_FACTOR or value < 1 / LARGEST_FACTOR):
        return "over a million" if value > 1 else "under a millionth"
    return four_figures(value)


def longest_stay(model: FittedModel) -> float:
    """Beyond it, the data can say only that a phase is seldom left."""
    return LONGEST_STAY * (model.scope.until(1e300) - model.origin)


def mean_stays(model: FittedModel, baseline: Coxian) -> list[float | str]:
    return [stay if stay <= longest_stay(model) else "seldom left" for stay in baseline.mean_stays]


def has_plain_effects(model: FittedModel) -> bool:
    """Where other terms bend an effect or let it fade, its own coefficient would mislead."""
    return bool(model.effects) and all(each.role != "shape" for each in model.estimands)


def effects_tables(model: FittedModel, event: str, resampled: Bootstrap | None) -> list[Table]:
    """The event's, then those of the competing events."""
    if not has_plain_effects(model):
        return []
    own = effects_table(model, resampled)
    if not model.competing:
        return [own]
    return [replace(own, title=f"Effects on the pace of {event}: {NO_RATIO}")] + [
        replace(
            effects_table(model.competing[name], resampled and resampled.competing.get(name)),
            key=f"effects-{k}",
            title=f"Effects on the pace of {name}",
        )
        for k, name in varying_causes(model).items()
    ]


def varying_causes(model: FittedModel) -> dict[int, str]:
    """The competing events whose hazard differs between patients, by their number as a cause."""
    numbered = enumerate(model.competing.items(), start=2)
    return {k: name for k, (name, cause) in numbered if any(each.value for each in cause.effects)}


def effects_table(model: FittedModel, resampled: Bootstrap | None = None) -> Table:
    effects = model.effects
    columns = [
        Column("Term", None),
        Column("Estimate α"),
        Column("Standard error"),
        Column("p", p_value),
        *(Column(header, factor) for header in ("exp(−α)", "95% lower", "95% upper")),
    ]
    rows: list[list[Any]] = [
        [each.estimand.label, *each[1:], wald(*each[1:]), *_factors(each.value, *each.limits[::-1])]
        for each in effects
    ]
    if resampled and not resampled.withheld:
        columns += [Column(f"Bootstrap {end}", factor) for end in ("lower", "upper")]
        for row in rows:
            row += [resampled.multipliers[row[0]].lower, resampled.multipliers[row[0]].upper]
    if any(each.estimand.step != 1 for each in effects):
        columns += [Column("One SD"), Column("exp(−α SD)", factor)]
        for row, (estimand, value, _) in zip(rows, effects, strict=True):
            spread = estimand.step if estimand.column in model.spec.markers else np.nan
            row += [spread, *_factors(value * spread)]
    notes = [] if model.entered else [METHODS[model.spec.method].errors]
    notes.append(log_units(model.spec))
    if any(each.estimand.part in ("trend", "drift") for each in model.effects):
        unit = singular(model.time_unit)
        notes.append(f"A trend's or drift's factor applies once more for each {unit} that passes.")
    return Table(
        "effects",
        f"Effects on the pace: {NO_RATIO}",
        columns,
        rows,
        "One unit more multiplies every rate by exp(−α). Below 1, the patient moves more slowly "
        "through the phases and the event comes later. With more than one phase it can be far "
        "from the ratio of hazards, so quote the ratios of risks and hazards instead.",
        " ".join(filter(None, notes)),
    )


def _factors(*coefficients: float) -> list[float]:
    with np.errstate(over="ignore"):
        return np.exp(np.negative(coefficients)).tolist()


def candidates_table(model: FittedModel) -> Table:
    return _by_aic(model) if model.chosen.held_out is None else _by_held_out(model)


def _state(model: FittedModel, fit: Candidate) -> str:
    states = {"in use": fit.phases == model.phases, "not converged": not fit.converged}
    return ", ".join(state for state, holds in states.items() if holds)


def _by_held_out(model: FittedModel) -> Table:
    return Table(
        "phases",
        "Number of phases",
        [
            Column("Phases", count),
            Column("Effective parameters", count),
            *(Column(header, two_places) for header in ("Log-likelihood", "Held out")),
            Column("State", None),
        ],
        [
            [fit.phases, fit.parameter_count, fit.log_likelihood, fit.held_out, _state(model, fit)]
            for fit in model.candidates
        ],
        "A phase is added while it clearly raises the log-likelihood of patients held out in turn.",
        "Each patient counts at many landmarks, so AIC does not apply.",
    )


def _by_aic(model: FittedModel) -> Table:
    rows, smaller = [], None
    for fit in model.candidates:
        test: tuple[float | None, ...] = (None, None)
        if smaller and smaller.log_likelihood is not None and fit.log_likelihood is not None:
            extra = fit.parameter_count - smaller.parameter_count
            test = likelihood_ratio(smaller.log_likelihood, fit.log_likelihood, extra)
        rows.append(
            [
                *(fit.phases, fit.parameter_count, fit.log_likelihood, fit.aic, fit.bic, *test),
                f"{fit.starts_agreed} of {fit.starts}",
                _state(model, fit),
            ]
        )
        smaller = fit
    whose = METHODS[model.spec.method].likelihood_of
    stopping = ""
    if model.spec.phases is None and len(model.candidates) > 1:
        stopping = (
            f" Phases are added, up to {model.spec.max_phases}, until AIC has not improved twice "
            "or the events can support no more."
        )
    return Table(
        "table-3",
        "Table 3. Number of phases",
        [
            Column("Phases", count),
            Column("Parameters", count),
            *(Column(header, two_places) for header in ("Log-likelihood", "AIC", "BIC", "χ²")),
            Column("p (approx.)", p_value),
            Column("Starts agreed"),
            Column("State", None),
        ],
        rows,
        f"The best fit found for each number of phases, by the likelihood of {whose}. "
        "Lower AIC and BIC are better." + stopping,
        "Each test is against one phase fewer, by the whole χ² tail on 2 degrees of freedom. It is "
        "approximate, since the smaller model lies on a boundary. BIC counts patients.",
    )


def candidate_estimates_table(model: FittedModel) -> Table:
    fits = [survival_parameters(model.with_phases(fit.phases)) for fit in model.candidates]
    return Table(
        "table-3-estimates",
        "Table 3, continued. Estimates for each number of phases",
        [Column("Parameter", None)]
        + [Column(plural(fit.phases, "phase")) for fit in model.candidates],
        [[name, *(fit.get(name) for fit in fits)] for name in fits[-1]],
        f"Rates are the average patient's, {per(model.time_unit)}.",
    )


def competing_rates(model: FittedModel) -> list[Table]:
    return [
        replace(
            rates_table(cause), key=f"rates-{k}", title=f"Rates of {name} {per(model.time_unit)}"
        )
        for k, (name, cause) in enumerate(model.competing.items(), start=2)
    ]


def rates_table(model: FittedModel) -> Table:
    baseline, size = model.average_baseline, model.phases
    errors = standard_errors(replace(model, competing={}), lambda near: near.average_baseline.rates)
    errors[np.isnan(model.chosen.standard_errors[: len(errors)])] = np.nan
    listed = zip(
        range(1, size + 1),
        baseline.exit_rates,
        errors[:size],
        [*baseline.progression_rates, None],
        [*errors[size:], None],
        mean_stays(model, baseline),
        baseline.exit_probabilities,
        strict=True,
    )
    never = f" {tenths(baseline.plateau)} never have the event." if baseline.plateau else ""
    return Table(
        "rates",
        f"Rates {per(model.time_unit)}, and exit probabilities",
        [
            Column("Phase", count),
            Column("Exit rate μ"),
            Column("SE of μ"),
            Column("Onward rate λ"),
            Column("SE of λ"),
            Column(f"Mean stay ({model.time_unit})"),
            Column("Exit probability", tenths),
        ],
        list(listed),
        f"For the average patient at {at_origin(model)}. The exit probability is the chance that "
        "the event comes from that phase (the paper's equation 11).",
        f"A rate at zero, or on a flat ridge, has no standard error (SE).{never}",
    )
