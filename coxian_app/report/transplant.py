"""The sections that only a transplant model's report has."""

import numpy as np

from coxian_app.formatting import interval, number, plural
from coxian_app.report import transplant_estimates, waiting_list
from coxian_app.report.content import Block, Notice, Section, Text, with_model
from coxian_app.report.subject import Subject
from coxian_core.transplant.model import TransplantModel
from coxian_core.transplant.outlook import frailty_quantile
from coxian_core.uncertainty import positive_limits

WITHOUT_TRANSPLANT = (
    "A transplant ends a patient's time at risk, so every survival curve here is of survival "
    "without a transplant. The model says nothing of survival after one, or of its benefit."
)
ASSUMPTION = (
    "It assumes that, given their results and covariates, those who were transplanted were no "
    "nearer to the event than those who were not. Where the sickest are picked on other grounds, "
    "it understates the risk."
)


def _estimates(subject: Subject, model: TransplantModel) -> list[Block]:
    jump = "\n     + [t ≥ t_tx] (β3 + s3 r3) exp((β4 + s4 r4) (t − t_tx))" * model.layout.after
    formulas = (
        f"y(t) = α + (β1 + s1 r1 − α) exp(−(β2 + s2 r2) t){jump} + error\n"
        "b    = γ1 exp(r1) + (1 − γ1) exp(r2)\n"
        "S(t) = S0(b^κ exp(w'ζ) t)"
    )
    held = (
        "θ, the frailty's variance, is held at 0.03, since the scales and κ do its work."
        if model.layout.freed
        else f"The scales s are held at 1, per year for rates, and κ at {model.layout.linked:d}."
    )
    words = (
        f"Each patient's {subject.marker_label(model.spec.markers[0])} has a starting level and a "
        "rate of its own, r1 and r2. Together they make the frailty b, which sets how fast the "
        f"patient moves toward {subject.mapping.event_name}. {held}"
    )
    return [*transplant_estimates.tables(model), Text("The model", [words], code=formulas)]


def _outcomes(subject: Subject, model: TransplantModel) -> list[Block]:
    return [
        waiting_list.incidence_chart(subject, model),
        waiting_list.description_table(subject),
        *waiting_list.outcome_charts(subject),
    ]


def _verdict(subject: Subject, model: TransplantModel) -> list[Block]:
    sentences = [WITHOUT_TRANSPLANT, ASSUMPTION] if model.transplants.count else []
    if model.layout.linked:
        sentences.append(_link(model))
    title = f"A waiting list with {plural(model.transplants.count, 'transplant')}"
    return [Notice(sentences, "info", title)]


def _link(model: TransplantModel) -> str:
    def ratio(near: TransplantModel) -> np.ndarray:
        low, high = frailty_quantile(near, np.array([0.25, 0.75]))
        return np.array([(high / low) ** abs(near.symbols["kappa"])])

    (lower,), (upper,) = positive_limits(model, ratio)  # type: ignore[arg-type]
    sentence = (
        f"A patient at the upper quartile of risk by frailty moves {number(ratio(model)[0])} times "
        "as fast as one at the lower quartile"
    )
    limits = "" if np.isnan(lower) else f" (95% interval {interval(lower, upper)})"
    apart, joint = model.comparator, model.candidates[0]
    if apart and apart.aic is not None and joint.aic is not None and apart.aic <= joint.aic:
        return f"{sentence}{limits}, but fits that ignore the link do as well by AIC."
    return f"{sentence}{limits}."


MODEL = Section(
    "transplant-model", "Marker and frailty", with_model(_estimates), with_model(_verdict)
)
WAITING_LIST = Section("waiting-list", "Waiting list", with_model(_outcomes))
