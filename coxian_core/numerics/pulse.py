"""Keeping a long step cancellable."""

from collections.abc import Callable

from coxian_core.data.spec import Progress


def with_pulse(progress: Progress, first_step: str) -> tuple[Progress, Callable[[], None]]:
    """`progress`, and a call that repeats its latest report so that it has a chance to raise."""
    latest = (0.0, first_step)

    def report(share: float, step: str) -> None:
        nonlocal latest
        latest = share, step
        progress(share, step)

    report(*latest)
    return report, lambda: report(*latest)
