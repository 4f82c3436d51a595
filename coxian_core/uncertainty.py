"""Standard errors of anything that a model gives, by the delta method."""

from collections.abc import Callable

import numpy as np

from coxian_core.data.spec import Z95
from coxian_core.model import NUDGE, FittedModel

Quantity = Callable[[FittedModel], np.ndarray]


def standard_errors(model: FittedModel, quantity: Quantity) -> np.ndarray:
    """NaN for a model entered by its parameters."""
    centre = quantity(model)
    if not model.neighbours:
        return np.full(centre.shape, np.nan)
    return np.linalg.norm([quantity(near) - centre for near in model.neighbours], axis=0) / NUDGE


def positive_limits(model: FittedModel, quantity: Quantity) -> tuple[np.ndarray, np.ndarray]:
    """95% limits, symmetric on the log scale, of a quantity such as a cumulative hazard."""
    centre = quantity(model)
    relative = standard_errors(model, quantity) / centre.clip(1e-300)
    factor = np.exp((Z95 * relative).clip(max=50))
    return centre / factor, centre * factor
