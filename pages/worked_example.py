"""The paper's estimates and its patient 143, which need no cohort."""

import dash
from dash.development.base_component import Component

from coxian_app.formatting import count, joined
from coxian_app.report.content import Notice
from coxian_app.report.estimates import effects_table
from coxian_app.report.example import PAPER, example_blocks
from coxian_app.report.multiplier import multiplier_chart
from coxian_app.report.phases import structure
from coxian_app.ui.components import page, page_header
from coxian_app.ui.fit.blocks import render
from coxian_core import paper, worked_example
from coxian_core.phase_split import split_counts

dash.register_page(__name__, path="/worked-example", title="Worked example · Coxian")


def layout(**_: str) -> Component:
    model = worked_example.model()
    groups = joined([count(size) for size in split_counts(model.baseline, paper.PATIENTS)])
    split = (
        f"The exit probabilities split the paper's {paper.PATIENTS} deaths into groups of "
        f"{groups} (its equation 12)."
    )
    blocks = [
        *example_blocks(model, PAPER),
        effects_table(model),
        multiplier_chart(model, 0, "haemoglobin (g/dL)", PAPER.at),
        *structure(model, "death"),
        Notice([split]),
    ]
    header = page_header(
        "The paper's worked example",
        "Worked out from the estimates in “A two-stage approach to the joint analysis of "
        "longitudinal and survival data utilising the Coxian phase-type distribution”. Its "
        "haemodialysis data are not public.",
        crumbs=[("Cohorts", "/cohorts")],
    )
    return page(header, render(blocks))
