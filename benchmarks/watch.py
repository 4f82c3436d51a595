"""How often the watch raises a false alarm, and how soon it notices a doubled risk.

Each simulated unit is fitted once with the default method, and then sends an extract every month.

    python benchmarks/watch.py [--units 100] [--admitted 600] [--gap 28] [--last-visits]
    python benchmarks/watch.py --kidney [--units 100] [--admitted 600]
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.monthly import OCT, Unit, day_of

import coxian_core
from coxian_app.updating.watch import Watch, watch
from coxian_core.data.cohort import Cohort
from coxian_core.data.spec import ModelSpec
from coxian_core.examples import kidney
from coxian_core.model import FittedModel

MONTH_ENDS = (np.datetime64(OCT, "M") + np.arange(2, 26)).astype("datetime64[D]") - 1


class KidneyUnit:
    """The simulated kidney clinic, where failure follows months of decline. It never changes."""

    spec = ModelSpec(kidney.MARKERS, ("egfr",), risk_covariates=("age",))

    def __init__(self, size: int, seed: int) -> None:
        visits = kidney.kidney_clinic(size, seed, MONTH_ENDS[-1].item())
        grafted = visits.groupby("patient_id", observed=True)["graft_date"].first()
        days = grafted.to_numpy().astype("datetime64[D]").astype(int)
        self.whole = replace(kidney.kidney_cohort(size, seed), start_day=days)

    def cohort(self, day: object) -> Cohort:
        known = self.whole.take(self.whole.start_day < day_of(day))
        today = (day_of(day) - known.start_day) / 365.25
        over = known.follow_up <= today
        return replace(
            known.up_to(today),
            follow_up=known.follow_up.clip(max=today),
            event=known.event & over,
            competing={name: had & over for name, had in known.competing.items()},
        )


def monthly(model: FittedModel, unit: Unit | KidneyUnit) -> Iterator[Watch]:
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
    parser.add_argument("--kidney", action="store_true", help="false alarms in that clinic")
    args = parser.parse_args()
    false, delays, sizes = [], [], []
    for seed in range(args.first_seed, args.first_seed + args.units):
        stable, doubled = (
            Unit(args.admitted, seed, change, gap=args.gap, last_visits=args.last_visits)
            for change in (1, 2)
        )
        spec = ModelSpec(("Hb",), risk_covariates=("age",))
        if args.kidney:
            stable, spec = KidneyUnit(args.admitted, seed), KidneyUnit.spec
        model = coxian_core.fit(stable.cohort(OCT), spec)
        years = np.array(list(monthly(model, stable)), object).reshape(2, 12)
        for year in years:
            gaps = [each.gap for each in year if each.gap]
            shifted = any(marker.shifted for each in year for marker in each.markers)
            false.append([bool(gaps) or shifted, any(gap.clear for gap in gaps)])
        sizes.append([model.scope.events, years[0, -1].observed])
        if not args.kidney:
            delays.append(months_until_warned(model, doubled))
    print("Mean events fitted {:.0f}, and in the next year {:.0f}.".format(*np.mean(sizes, axis=0)))
    for k, whom in enumerate(("analyst", "clinician")):
        print(f"The {whom} is warned in {np.sum(false, axis=0)[k]} of {len(false)} stable years.")
        if not delays:
            continue
        months = np.transpose(delays)[k]
        half, most = np.quantile(months, [0.5, 0.9], method="higher")
        print(
            f"Of a doubling: within {half:g} months in half of the units, {most:g} in 90%, and 12 "
            f"in {np.mean(months <= 12):.0%}."
        )


if __name__ == "__main__":
    main()
