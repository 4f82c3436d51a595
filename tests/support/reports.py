"""A report's subject and blocks, with no store."""

from coxian_app.importing import Mapping
from coxian_app.report.subject import Subject


def subject_of(model, cohort, **more):
    event = "graft failure" if "death" in cohort.competing else "death"
    mapping = Mapping(id="id", time="time", markers=tuple(cohort.markers), event_name=event)
    return Subject(model, cohort, mapping, "A fit", "A cohort", **more)


def keyed(blocks, kind):
    return {block.key: block for block in blocks if isinstance(block, kind)}


def trace_of(figure, name):
    [found] = [trace for trace in figure["data"] if trace["name"] == name]
    return found
