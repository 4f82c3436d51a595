"""The transplant model's tables of estimates. They need the model alone, and no patients."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from coxian_app.formatting import capitalised, count, plural, singular, two_places
from coxian_app.report.content import Column, Table
from coxian_app.report.wording import as_modelled
from coxian_core.estimands import Estimate

if TYPE_CHECKING:  # its kernels would slow the summary of every other fit
    from coxian_core.transplant.model import Comparator, TransplantModel


def tables(model: TransplantModel) -> list[Table]:
    apart = model.comparator
    return [_estimates(model), *([_against(model, apart)] if apart else [])]


def _estimates(model: TransplantModel) -> Table:
    """With the separate fits beside the joint one, as in the chapter's Table 3.1."""
    apart, rows = model.comparator, []
    own = model.estimates[2 * model.phases - 1 :]
    for each in own + model.estimates[:1] * (model.phases == 1):
        label, shown = _as_in_the_chapter(each)
        row = [label, shown.value, shown.standard_error, *shown.limits]
        if apart and (key := each.estimand.key) in apart.estimates:
            error = apart.standard_errors[key]
            separate = Estimate(
                each.estimand, apart.estimates[key], np.nan if error is None else error
            )
            row += _as_in_the_chapter(separate)[1][1:]
        elif apart:
            row += [None, None]
        rows.append(row)
    headers = ["Estimate", "Standard error", "95% lower", "95% upper"]
    headers += ["Separate fits", "Their standard error"] if apart else []
    marker, unit = model.spec.markers[0], singular(model.time_unit)
    scale = as_modelled(model.spec, marker)
    return Table(
        "transplant-estimates",
        "Estimates of the transplant model",
        [Column("Parameter", None), *map(Column, headers)],
        rows,
        f"Levels are of {scale}, and rates are per {unit}. A negative β2 carries patients away "
        "from the level α, which is then a floor or a ceiling and not where they end up.",
        "A scale's sign says which way its effect is skewed and whether it adds to the frailty. "
        "A positive ζ raises the risk."
        if model.layout.freed
        else "γ2 is 1 − γ1. γ3 and γ4 are held at 0.4 and 0.6. A positive ζ raises the risk.",
    )


def _against(model: TransplantModel, apart: Comparator) -> Table:
    """Like for like at one phase, and then the fit in use."""
    rows = [["Separate fits, 1 phase", len(apart.estimates), apart.log_likelihood, apart.aic]]
    states = [apart.converged]
    for fit in model.candidates:
        if fit.phases in (1, model.phases):
            label = f"Joint fit, {plural(fit.phases, 'phase')}"
            rows.append([label, fit.parameter_count, fit.log_likelihood, fit.aic])
            states.append(fit.converged)
    return Table(
        "transplant-comparison",
        "The joint fit against separate fits",
        [
            Column("Fit", None),
            Column("Parameters", count),
            *(Column(header, two_places) for header in ("Log-likelihood", "AIC")),
            Column("Converged", None),
        ],
        [[*row, "yes" if state else "no"] for row, state in zip(rows, states, strict=True)],
        "The separate fits have the same marker model, but no frailty in the risk. If their AIC is "
        "as low as the joint fit's with one phase, the marker adds nothing to the forecast.",
    )


def _as_in_the_chapter(found: Estimate) -> tuple[str, Estimate]:
    """The chapter counts risk covariates, and the one phase's rate, as logs of the risk."""
    estimand, value, error = found
    if estimand.role == "rate":
        logged = Estimate(estimand._replace(scale="real"), float(np.log(value)), error / value)
        return "Log risk: intercept (ζ)", logged
    if estimand.role == "effect":
        return f"Log risk: {estimand.label} (ζ)", found._replace(value=-value)
    return capitalised(estimand.label), found
