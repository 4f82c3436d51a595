"""The same distribution with its phases in another order (Cumani, 1982)."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from coxian_core.phase_type.coxian import Coxian


def canonical(baseline: Coxian) -> Coxian:
    """The order with decreasing total rates, which always exists."""
    rates = _reordered(baseline, np.argsort(-baseline.total_rates, kind="stable").tolist())
    return Coxian.from_rates(np.maximum(rates, 0.0))


def equivalent_orders(baseline: Coxian) -> list[Coxian]:
    """Every other order of the total rates that needs no negative rate."""
    totals = baseline.total_rates
    # Total rates that a fit leaves a hair apart are one rate, and swapping them says nothing new.
    labels = [int(np.isclose(totals, total, rtol=1e-3, atol=0).argmax()) for total in totals]
    seen, found = {tuple(labels)}, []
    for order in permutations(range(baseline.phases)):
        if (key := tuple(labels[k] for k in order)) not in seen:
            seen.add(key)
            rates = _reordered(baseline, order)
            if (rates >= -1e-7 * totals.max()).all():
                found.append(Coxian.from_rates(np.maximum(rates, 0.0)))
    return found


def _reordered(baseline: Coxian, order: Sequence[int]) -> np.ndarray:
    """Rates after swaps of neighbours, each keeping the first exit rate and the flow through."""
    exits, onward = baseline.exit_rates.tolist(), [*baseline.progression_rates.tolist(), 0.0]
    places = [order.index(k) for k in range(baseline.phases)]
    for end in range(baseline.phases - 1, 0, -1):
        for k in range(end):
            if places[k] > places[k + 1]:
                places[k], places[k + 1] = places[k + 1], places[k]
                gap = exits[k + 1] + onward[k + 1] - exits[k] - onward[k]
                flow = onward[k] + gap
                if flow == 0:
                    return np.full(len(baseline.rates), np.nan) if gap else baseline.rates
                exits[k + 1] = (exits[k] * gap + onward[k] * exits[k + 1]) / flow
                onward[k], onward[k + 1] = flow, onward[k] * onward[k + 1] / flow
    return np.array(exits + onward[:-1])
