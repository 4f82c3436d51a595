"""Time of the demo's bootstrap, and of each section of the report on small and large cohorts.

python benchmarks/report_speed.py bootstrap [REPLICATES]
python benchmarks/report_speed.py report [PATIENTS]
"""

import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from coxian_app.report import files, outline
from coxian_app.report.subject import Subject
from coxian_app.service.demo import MAPPING, SPEC
from coxian_core import fit
from coxian_core.bootstrap import bootstrap
from coxian_core.simulate import simulate


@contextmanager
def timed(what: str) -> Iterator[None]:
    """CPU time includes that of child processes."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    print(f"| {what} | {time.perf_counter() - wall:.2f} | {sum(os.times()[:4]) - cpu:.2f} |")


def time_bootstrap(replicates: int = 1000) -> None:
    cohort = simulate(577, 0).cohort
    model = fit(cohort, SPEC)
    with timed(f"{replicates:,} replicates"):
        failed = bootstrap(model, cohort, replicates).failed
    print(f"\n{failed} failed.")


def time_report(patients: int = 577) -> None:
    cohort = simulate(patients, 0).cohort
    subject = Subject(fit(cohort, SPEC), cohort, MAPPING, "Benchmark", "Simulated", simulated=True)
    chapters = []
    for section in outline.sections(subject):
        with timed(section.title):
            chapters.append((section, section.blocks(subject)))
    with timed("HTML file"):
        size = len(files.to_html(subject, chapters))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\n{len(cohort.times):,} results. HTML {size / 1e6:.1f} MB. Peak memory {peak:,.0f} MB.")


if __name__ == "__main__":
    print("| Step | Seconds | CPU seconds |\n|---|---|---|")
    {"bootstrap": time_bootstrap, "report": time_report}[sys.argv[1]](*map(int, sys.argv[2:]))
