"""A waiting patient's expected marker, with and without a transplant."""

import numpy as np

from coxian_app.clinic.outlook import Outlook
from coxian_app.figures.base import (
    INK,
    PATIENT,
    WHAT_IF,
    Figure,
    band,
    base_figure,
    line,
    marker_axis,
    points,
    rule,
)
from coxian_core.model import MarkerPath

Course = tuple[np.ndarray, MarkerPath]  # times, and the path at them


def transplant_figure(outlook: Outlook, without: Course, after: Course) -> Figure:
    patient, marker = outlook.known, outlook.model.spec.markers[0]
    traces = []
    for (times, path), name, pen in (
        (without, "Without a transplant", PATIENT),
        (after, "After a transplant", WHAT_IF),
    ):
        traces += [
            band(times, path.lower, path.upper, None, pen),
            line(times, path.patient, name, pen),
        ]
    traces.append(points(patient.times, patient.markers[marker], "Results", INK))
    return base_figure(
        outlook.labels.scale.title,
        outlook.labels.marker(marker),
        *traces,
        title=f"Patient {outlook.record.id}",
        meta={"patient": outlook.record.id},
        xaxis={"hoverformat": ".3~r"},
        yaxis=marker_axis(marker in outlook.model.spec.log_markers),
        shapes=[rule(x=float(after[0][0]))],
    )
