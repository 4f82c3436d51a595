"""How often the watch raises a false alarm, and how soon it notices a doubled risk.

Each simulated unit is fitted once with the default method, and then sends an extract every month.

    python benchmarks/watch.py [--units 100] [--admitted 600] [--gap 28] [--last-visits]
"""

import argparse
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.monthly import OCT, Unit

import coxian_core
from coxian_app.updating.watch import Watch, watch
from coxian_core.data.spec import ModelSpec
from coxian_core.model import FittedModel

MONTH_ENDS = (np.datetime64(OCT, "M") + np.arange(2, 26)).astype("datetime64[D]") - 1


def monthly(model: FittedModel, unit: Unit) -> Iterator[Watch]:
    fitted = unit.cohort(OCT)
    return (watch(model, fitted, unit.cohort(day), date.today()) for day in MONTH_ENDS)


def months_until_warned(model: FittedModel, unit: Unit) -> tuple[float, float]:
    """The analyst, and then the clinician."""
    first = np.inf
    for month, found in enumerate(monthly(model, unit), 1):
        if gap := found.gap:
            first = min(first, month)
            if gap.clear:
                return first, month
    return first, np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--admitted", type=int, default=600, help="patients in nine years")
    parser.add_argument("--gap", type=int, default=28, help="days between visits")
    parser.add_argument("--last-visits", action="store_true", help="as survivors' last contacts")
    args = parser.parse_args()
    false, delays, sizes = [], [], []
    for seed in range(args.first_seed, args.first_seed + args.units):
        stable, doubled = (
            Unit(args.admitted, seed, change, gap=args.gap, last_visits=args.last_visits)
            for change in (1, 2)
        )
        model = coxian_core.fit(stable.cohort(OCT), ModelSpec(("Hb",), risk_covariates=("age",)))
        years = np.array(list(monthly(model, stable)), object).reshape(2, 12)
        for year in years:
            gaps = [each.gap for each in year if each.gap]
            shifted = any(marker.shifted for each in year for marker in each.markers)
            false.append([bool(gaps) or shifted, any(gap.clear for gap in gaps)])
        sizes.append([model.scope.events, years[0, -1].observed])
        delays.append(months_until_warned(model, doubled))
    print("Mean events fitted {:.0f}, and in the next year {:.0f}.".format(*np.mean(sizes, axis=0)))
    for k, whom in enumerate(("analyst", "clinician")):
        count, months = np.sum(false, axis=0)[k], np.transpose(delays)[k]
        half, most = np.quantile(months, [0.5, 0.9], method="higher")
        print(
            f"The {whom} is warned in {count} of {len(false)} stable years. Of a doubling: within "
            f"{half:g} months in half of the units, {most:g} in 90%, and 12 in "
            f"{np.mean(months <= 12):.0%}."
        )


if __name__ == "__main__":
    main()
