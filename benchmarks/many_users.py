"""Fifty clinicians switching patients while a fit runs: errors, mix-ups and latency.

    python benchmarks/many_users.py [--processes N]

The times are from request to reply, without drawing. The clients share the server's machine.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import processes
from support.crowd import Crowd

from coxian_app import installation
from coxian_app.settings import Settings

CASES = {
    "1 person, no fit": {"people": 1, "switches": 100, "fitting": False},
    "50 people, a switch every 5 s, no fit": {"switches": 6, "pause": 5, "fitting": False},
    "50 people, a switch every 5 s, a fit running": {"switches": 6, "pause": 5},
    "50 people, no pause, a fit running": {"switches": 10},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--processes", default="1", help="web processes")
    options = ["--processes", parser.parse_args().processes]
    with (
        tempfile.TemporaryDirectory() as folder,
        processes.serving(folder, options=options, demo=0) as server,
    ):
        installation.connect(Settings(Path(folder)))
        crowd = Crowd(server.url, people=50, cohorts=5, size=577, size_to_fit=20_000)
        print("| Load | Switches | Errors | Wrong replies | Median, ms | 95th centile, ms |")
        print("|---|---|---|---|---|---|")
        for name, case in CASES.items():
            tally = crowd.run(**case)
            median, slow = 1000 * np.percentile(tally.seconds, [50, 95])
            counts = f"{len(tally.seconds)} | {tally.errors} | {tally.wrong}"
            print(f"| {name} | {counts} | {median:,.0f} | {slow:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
