"""From coefficients to each spell's a, c and d, and the chain rule back."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np


class Predictors:
    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        """The terms of a, of c and of d, each (terms, m)."""
        ends = np.cumsum([len(part) for part in parts])
        self.parts, self.size = parts, int(ends[-1])
        self.places = [slice(end - len(part), end) for part, end in zip(parts, ends, strict=True)]

    def clocks(self, coefficients: np.ndarray) -> np.ndarray:
        """(3, m)"""
        return np.array([coefficients[self.places[k]] @ x for k, x in enumerate(self.parts)])

    def own_clocks(self, coefficients: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """(3, m) where each patient has coefficients of their own (patients, size)."""
        each = (coefficients.T[self.places[k], owner] * x for k, x in enumerate(self.parts))
        return np.array([products.sum(axis=0) for products in each])

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        return np.concatenate([x @ slope for x, slope in zip(self.parts, slopes, strict=True)])

    def scores(self, slopes: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """(patients, size) about their mean."""
        pairs = zip(self.parts, slopes, strict=True)
        scores = np.vstack([np.add.reduceat(x * slope, firsts, axis=1) for x, slope in pairs]).T
        return scores - scores.mean(axis=0)

    def curvature(self, bends: np.ndarray) -> np.ndarray:
        """From the upper triangle of each spell's (3, 3, m)."""
        whole = np.empty((self.size, self.size))
        for j, k in combinations_with_replacement(range(len(self.parts)), 2):
            block = self.parts[j] @ (self.parts[k] * bends[j, k]).T
            whole[self.places[j], self.places[k]] = block
            whole[self.places[k], self.places[j]] = block.T
        return whole
