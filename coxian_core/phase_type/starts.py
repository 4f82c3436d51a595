"""Where to start the search for a Coxian of n phases. Real likelihoods have many local optima.

Times here are in the optimiser's unit, in which a typical follow-up is 1.
"""

import numpy as np

from coxian_core.phase_type.coxian import Coxian


def same_with_extra_phase(smaller: Coxian) -> np.ndarray:
    """Rates of the same distribution, so that more phases can never fit worse."""
    exits = np.append(smaller.exit_rates, smaller.exit_rates[-1])
    return np.concatenate([exits, smaller.progression_rates, [1.0]])


def grown(smaller: Coxian, event_clocks: np.ndarray) -> list[np.ndarray]:
    """Rates with one phase more: each phase split, a brief one in front, a slow one behind."""
    exits, onward = smaller.exit_rates, np.append(smaller.progression_rates, 0.0)
    typical = 1.0 / event_clocks.mean()
    floor = 0.02 * min(typical, exits.max())  # a rate started at zero would stay there
    starts = []

    def add(place: int, exit_rate: float, onward_rate: float, rest: tuple) -> None:
        new_exits = np.concatenate([rest[0][:place], [exit_rate], rest[0][place:]])
        new_onward = np.concatenate([rest[1][:place], [onward_rate], rest[1][place:]])
        starts.append(np.concatenate([new_exits, new_onward[:-1]]).clip(floor))

    for k in range(smaller.phases):
        total = max(exits[k] + onward[k], 0.1 * typical)
        doubled = np.where(np.arange(smaller.phases) == k, 2.0, 1.0)
        add(k, 0.3 * exits[k], 2 * total, (exits * doubled, onward * doubled))
        add(k, exits[k], 2 * total, (exits, onward * doubled))
    for clock in np.quantile(event_clocks, [0.0, 0.03, 0.2]):
        add(0, 0.0, 1 / clock, (exits, onward))
        add(0, max(2 * exits[0], 1 / (clock * len(event_clocks))), 1 / clock, (exits, onward))
    for pace in (0.1, 1.0):
        leaving = np.append(onward[:-1], pace * typical)
        for factor in (0.1, 4.0):
            add(smaller.phases, factor * exits.max(), 0.0, (exits, leaving))
    return starts


def scattered(
    phases: int, count: int, event_clocks: np.ndarray, hazard: float, generator: np.random.Generator
) -> np.ndarray:
    """(count, 2n - 1) random rates, with stays like the times to events and exits like `hazard`."""
    shape = (count, phases)
    places = (generator.random(shape) ** 2 * len(event_clocks)).astype(int)
    stays = np.sort(event_clocks)[places] / generator.uniform(1, 3, shape)
    # Optima often have runs of equal total rates, and phases from which nobody dies.
    for k in range(1, phases):
        stays[:, k] = np.where(generator.random(count) < 0.5, stays[:, k - 1], stays[:, k])
    exits = hazard * np.exp(generator.normal(0.3, 1.0, shape))
    exits *= np.where(generator.random(shape) < 0.4, 0.03, 1.0)
    return np.column_stack([exits, 1 / np.sort(stays[:, :-1], axis=1)])
