"""The sections of a report, in order. Every way of showing a report reads this list."""

from coxian_app.report import (
    diagnostics,
    effects,
    example,
    headline,
    markers,
    phases,
    record,
    resampling,
    survival,
    transplant,
    validation,
)
from coxian_app.report.content import Block, Section
from coxian_app.report.subject import Subject

SECTIONS = (
    survival.SECTION,
    markers.SECTION,
    transplant.MODEL,
    transplant.WAITING_LIST,
    phases.SECTION,
    effects.SECTION,
    example.SECTION,
    resampling.SECTION,
    diagnostics.SECTION,
    validation.SECTION,
    record.SECTION,
)


def sections(subject: Subject) -> list[Section]:
    """Those that apply, after the verdict."""
    return [VERDICT, *(section for section in SECTIONS if section.applies(subject))]


def _verdict(subject: Subject) -> list[Block]:
    added = [block for section in sections(subject) for block in section.verdict(subject)]
    return [*headline.judgement(subject), *added, *headline.findings(subject)]


VERDICT = Section("verdict", "Verdict", _verdict)
