"""Times the product through Python, the command line and the browser, beside its peers.

    python benchmarks/speed.py [--data FOLDER] [PART ...]

A peer is used if R has it, and reported as absent if not. Leave the machine idle meanwhile.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from coxian_app.cli import set_up_libraries

PARTS = ("python", "command-line", "browser", "patient-page", "wide-pages", "transplant")


def script(name: str) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name(name)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public cohorts")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    set_up_libraries()  # before numpy loads

    import against_peers
    import whole_job
    import whole_processes

    runs = (
        lambda: against_peers.main(args.data),
        lambda: whole_processes.main(args.data),
        whole_job.main,
        lambda: script("patient_page.py"),
        lambda: script("wide_pages.py"),
        lambda: script("transplant_speed.py"),
    )
    for part, run in zip(PARTS, runs, strict=True):
        if part in (args.parts or PARTS):
            print(f"\n## {part} (load average {os.getloadavg()[0]:.1f})\n", flush=True)
            run()


if __name__ == "__main__":
    main()
