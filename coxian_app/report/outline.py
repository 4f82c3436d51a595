"""The sections of a report, in the order of a reader's questions. Every rendering reads this."""

from collections.abc import Sequence
from typing import NamedTuple

from coxian_app.report import (
    card,
    characteristics,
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


class Part(NamedTuple):
    title: str
    sections: Sequence[Section]


_PAPER = Part(
    "The paper's tables and figures",
    (markers.SECTION, phases.SECTION, survival.SECTION, example.SECTION),
)
_CHAPTER = Part(
    "The chapter's tables and figures",
    (transplant.MODEL, transplant.WAITING_LIST, phases.SECTION, survival.SECTION),
)
OWN_PARTS = {"two-stage": _PAPER, "joint": _PAPER, "transplant": _CHAPTER}
"""What each method adds to the sections that every report has."""


def parts(subject: Subject) -> list[Part]:
    """All that follows the verdict."""
    resampled = [] if subject.entered else [resampling.SECTION]
    return [
        Part("Can I trust it?", (validation.SECTION, diagnostics.SECTION, card.SECTION)),
        Part("What does it say?", (effects.SECTION, *resampled)),
        Part("How was it made?", (characteristics.SECTION, record.SECTION)),
        OWN_PARTS[subject.model.spec.method],
    ]


def sections(subject: Subject) -> list[Section]:
    """The verdict, then those of every part."""
    return [VERDICT, *(section for part in parts(subject) for section in part.sections)]


def chapters(subject: Subject) -> list[Section]:
    """Those of the report as a file. The model card repeats them, so it is a file of its own."""
    return [section for section in sections(subject) if section is not card.SECTION]


def _verdict(subject: Subject) -> list[Block]:
    added = [block for section in sections(subject) for block in section.verdict(subject)]
    return [
        *headline.judgement(subject),
        *added,
        headline.totals(subject),
        *effects.findings(subject),
    ]


VERDICT = Section("verdict", "Verdict", _verdict)
