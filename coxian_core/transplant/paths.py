"""One patient's expected marker path under the transplant model."""

import numpy as np
from scipy.special import gammaincinv, ndtri

from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.errors import InputError
from coxian_core.model import MarkerPath
from coxian_core.phase_type.coxian import Coxian
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.integration import DENSE, PORTRAIT, Records
from coxian_core.transplant.parameters import Layout, Parameters

DRAWS = 2000
LEVELS = (0.5, 0.025, 0.975)
# Evenly spread points in the unit cube (Kronecker's sequence), so that no seed enters a path.
_EVEN = (np.arange(DRAWS) + 0.5) * np.c_[[1 / DRAWS, 0.7548776662466927, 0.5698402909980532]] % 1


def expected_path(
    spec: ModelSpec,
    layout: Layout,
    parameters: Parameters,
    baseline: Coxian,
    patient: Cohort,
    times: np.ndarray,
    transplant: float | None,
    reach: float | None,
) -> MarkerPath:
    """See `outlook.marker_path`. The cohort's results go on for `reach` after a transplant."""
    values = parameters.values
    records = Records.of(patient, spec, layout.design, layout.after)
    rule, placing = DENSE.after if records.after[0] else PORTRAIT, records.unplaced(parameters)
    nodes = records.nodes(parameters, baseline.table, np.zeros(1), rule, placing)[:, 0]
    nodes = nodes[:, drawn(nodes)]
    effects = nodes[: k.R4 + 1]
    if records.after[0]:
        effects[k.R3] += np.sqrt(nodes[k.R3_VARIANCE].clip(0)) * ndtri(_EVEN[1])
    else:
        shapes = values[k.SHAPE + 2 : k.SHAPE + 4, None]
        effects[k.R3 :] = np.log(gammaincinv(shapes, _EVEN[1:]) / shapes)
    start, decay, jump, growth = (values[:4, None] + values[4:8, None] * effects)[:, :, None]

    def approach(level: np.ndarray, start: np.ndarray, decay: np.ndarray) -> np.ndarray:
        return level + (start - level) * np.exp((-decay * times).clip(max=k.STEEPEST))

    own, usual = (
        parameters.alpha[0] + parameters.alpha[1:] @ x for x in layout.design.along(patient, times)
    )
    courses = approach(own, start, decay)
    if transplant is not None:
        if reach is None:
            raise InputError("The model has no results after a transplant, so it gives no path.")
        since = times - transplant
        courses += (since >= 0) * jump * np.exp((growth * since).clip(max=k.STEEPEST))
        courses[:, since > reach] = np.nan
    path = np.vstack([np.quantile(courses, LEVELS, axis=0), approach(usual, *values[:2])])
    return MarkerPath(*(np.exp(path.clip(max=700)) if spec.log_markers else path))


def drawn(nodes: np.ndarray) -> np.ndarray:
    """Positions of DRAWS nodes, each taken in proportion to its weight."""
    return np.searchsorted(nodes[k.WEIGHT].cumsum(), _EVEN[0]).clip(max=nodes.shape[1] - 1)
