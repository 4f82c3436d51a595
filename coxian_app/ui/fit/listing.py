"""A cohort's fits, as a list."""

from dash import html
from dash.development.base_component import Component

from coxian_app.formatting import count, moment, plural
from coxian_app.service import fits, validation
from coxian_app.service.fits import StoredFit
from coxian_app.ui.components import badge, card
from coxian_app.ui.links import link, link_button
from coxian_app.ui.tables import table
from coxian_app.web.identity import current_account


def fits_card(cohort_id: str) -> Component | None:
    """Nothing, for a cohort with no fits."""
    stored = fits.of_cohort(current_account(), cohort_id)
    if not stored:
        return None
    rows = [
        [
            link(fit.name, f"/fits/{fit.id}"),
            html.Div(badges(fit), className="fit-badges"),
            count(fit.model.phases),
            _covariates(fit),
            f"Extract {fit.extract_number}" if fit.extract_id else "Entered",
            f"{fit.created_by}, {moment(fit.created_at)}",
        ]
        for fit in stored
    ]
    compare = link_button("Compare", f"/cohorts/{cohort_id}/compare", primary=False, icon="layers")
    return card(
        table(["Fit", "State", "Phases", "Covariates", "Data", "Made by"], rows, numeric=[2]),
        title="Fits",
        actions=[compare] if len(stored) > 1 else [],
    )


def badges(fit: StoredFit) -> list[Component]:
    shown = [badge("Published", "success")] if fit.published else []
    verdict = validation.verdict(current_account(), fit.id)
    if not fit.model.converged:
        shown.append(badge("Not converged", "error"))
    elif verdict.doubts:
        counted = badge(plural(len(verdict.doubts), "caution"), "caution")
        shown.append(html.Span(counted, title="\n".join(verdict.doubts)))
    if not verdict.checked:
        shown.append(badge("Not validated"))
    elif verdict.obstacle and fit.model.converged:
        shown.append(badge("Failed validation", "error"))
    elif verdict.warnings or verdict.tone == "caution":
        shown.append(badge("Doubts in validation", "caution"))
    else:
        shown.append(badge("Validated", "info"))
    return shown + ([badge("Earlier extract")] if fit.outdated else [])


def _covariates(fit: StoredFit) -> str:
    spec = fit.model.spec
    return ", ".join(dict.fromkeys([*spec.covariates, *spec.risk_covariates])) or "None"
