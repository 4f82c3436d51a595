"""What the sections' figures of many points share."""

import numpy as np

from coxian_app.figures.checks import normal_figure
from coxian_app.formatting import count, plural
from coxian_app.report.content import Block, Chart
from coxian_core.diagnostics import normal_plot

MOST_POINTS = 2000


def thinning(shown: int, total: int, what: str) -> str:
    """What to add to a figure's description if it leaves points out."""
    if shown == total:
        return ""
    return f" An even sample of {count(shown)} of {plural(total, what)} is drawn."


def normal_chart(values: np.ndarray, part: str, k: int, marker: str, advice: str) -> list[Block]:
    """Of one part of the marker at position k. Nothing, if the values do not vary."""
    if not values.std() > 0:
        return []
    scores, ordered = normal_plot((values - values.mean()) / values.std())
    figure = normal_figure(scores, ordered, f"Ordered {part} (SD)")
    thinned = " The middle is thinned." if len(scores) < len(values) else ""
    title = f"Normal plot of {marker} {part}"
    return [Chart(f"normal-{part}-{k + 1}", title, figure, advice + thinned, marker=marker)]
