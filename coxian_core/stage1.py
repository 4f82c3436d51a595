"""The paper's stage 1 on its own."""

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.eligibility import usable_results
from coxian_core.data.spec import ModelSpec
from coxian_core.linear.marker_fit import MarkerFit, fit_products
from coxian_core.linear.mixed import CrossProducts


def fit_markers(cohort: Cohort, spec: ModelSpec, design: Design | None = None) -> MarkerFit:
    """Fit the markers alone. Outcomes are not read. `design` defaults to the cohort's own."""
    cohort = usable_results(cohort, spec)
    design = design or Design.learn(cohort, spec)
    return fit_products(CrossProducts.of(cohort, spec, design, centred=True), spec, design)
