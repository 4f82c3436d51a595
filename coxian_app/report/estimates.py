"""The tables of the survival model's estimates. They need the model alone, and no patients."""

from typing import Any, NamedTuple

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
from coxian_core.bootstrap import EFFECT, Bootstrap, survival_parameters
from coxian_core.data.spec import Z95
from coxian_core.linear.significance import likelihood_ratio, wald
from coxian_core.model import FittedModel
from coxian_core.uncertainty import standard_errors


class Effect(NamedTuple):
    """A coefficient, and the factor exp(-estimate) by which one unit more multiplies every rate."""

    term: str
    estimate: float
    standard_error: float
    factor: float
    lower: float
    upper: float


def effects(model: FittedModel) -> list[Effect]:
    """With Wald limits."""
    listed = zip(
        model.parameter_names, model.chosen.estimates, model.chosen.standard_errors, strict=True
    )
    with np.errstate(over="ignore"):
        return [
            Effect(
                name.removeprefix(EFFECT),
                estimate,
                error,
                *np.exp([-estimate, -estimate - Z95 * error, -estimate + Z95 * error]),
            )
            for name, estimate, error in listed
            if name.startswith(EFFECT)
        ]


def effects_table(model: FittedModel, resampled: Bootstrap | None = None) -> Table:
    columns = [
        Column("Term", None),
        Column("Estimate α"),
        Column("Standard error"),
        Column("p", p_value),
        *(Column(header, four_figures) for header in ("exp(−α)", "95% lower", "95% upper")),
    ]
    rows: list[list[Any]] = [
        [*effect[:3], wald(effect.estimate, effect.standard_error), *effect[3:]]
        for effect in effects(model)
    ]
    if resampled:
        columns += [Column(f"Bootstrap {end}", four_figures) for end in ("lower", "upper")]
        for row in rows:
            row += [resampled.multipliers[row[0]].lower, resampled.multipliers[row[0]].upper]
    unit = singular(model.time_unit)
    note = f"A trend's or drift's factor applies once more for each {unit} since the start."
    if model.spec.method == "two-stage" and model.log_likelihood is not None:
        note += (
            " Standard errors take each patient's predicted level and trend as known; the "
            "bootstrap does not."
        )
    return Table(
        "effects",
        "Effects on the pace: exp(−α) is not a hazard ratio",
        columns,
        rows,
        "One unit more multiplies every rate by exp(−α). Below 1, the patient moves more slowly "
        "through the phases and the event comes later. With more than one phase it can be far "
        "from the ratio of hazards, so quote the ratios of risks and hazards instead.",
        note,
    )


def candidates_table(model: FittedModel) -> Table:
    rows, smaller = [], None
    for fit in model.candidates:
        test: tuple[float | None, ...] = (None, None)
        if smaller and smaller.log_likelihood is not None and fit.log_likelihood is not None:
            extra = fit.parameter_count - smaller.parameter_count
            test = likelihood_ratio(smaller.log_likelihood, fit.log_likelihood, extra)
        states = ["in use"] * (fit.phases == model.phases) + ["not converged"] * (not fit.converged)
        rows.append(
            [
                *(fit.phases, fit.parameter_count, fit.log_likelihood, fit.aic, fit.bic, *test),
                f"{fit.starts_agreed} of {fit.starts}",
                ", ".join(states),
            ]
        )
        smaller = fit
    whose = "stage 2" if model.spec.method == "two-stage" else "the whole model"
    stopping = (
        f" Phases are added, up to {model.spec.max_phases}, until AIC has not improved twice or "
        "the events can support no more."
    ) * (model.spec.phases is None and len(model.candidates) > 1)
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


def rates_table(model: FittedModel) -> Table:
    baseline, size = model.average_baseline, model.phases
    errors = standard_errors(model, lambda near: near.average_baseline.rates)
    errors[np.isnan(model.chosen.standard_errors[: len(errors)])] = np.nan
    listed = zip(
        range(1, size + 1),
        baseline.exit_rates,
        errors[:size],
        [*baseline.progression_rates, None],
        [*errors[size:], None],
        baseline.mean_stays,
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
        "For the average patient at time zero. The exit probability is the chance that the event "
        "comes from that phase (the paper's equation 11).",
        f"A rate at zero, or on a flat ridge, has no standard error (SE).{never}",
    )
