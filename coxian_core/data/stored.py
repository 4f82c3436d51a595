"""Numbers on their way to and from JSON."""

from typing import Any

import numpy as np


def numbers(stored: Any, shape: tuple[int, ...] = (-1,)) -> np.ndarray:
    """Raises ValueError unless they are all finite, and as many as the shape needs."""
    values = np.array(stored, float).reshape(shape)
    if not np.isfinite(values).all():
        raise ValueError("a number is missing")
    return values


def or_null(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if np.isfinite(value) else None
