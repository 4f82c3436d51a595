"""The sections of a report, in the order of a reader's questions. Every rendering reads this."""

from collections.abc import Sequence
from dataclasses import replace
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
    rolling,
    survival,
    transplant,
    validation,
)
from coxian_app.report.content import Block, Chart, Section
from coxian_app.report.subject import Subject
from coxian_app.report.wording import as_censoring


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
_ROLLING = Part("The estimates", (rolling.MARKERS, rolling.PHASES))
OWN_PARTS = {"rolling": _ROLLING, "two-stage": _PAPER, "joint": _PAPER, "transplant": _CHAPTER}
"""What each method adds to the sections that every report has."""


def parts(subject: Subject) -> list[Part]:
    """All that follows the verdict."""
    resampled = [] if subject.model.entered else [resampling.SECTION]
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


def blocks(section: Section, subject: Subject) -> list[Block]:
    """A section's own, with a word beside each figure on any cause that the method censors."""
    said = as_censoring(subject.unmodelled)
    return [
        replace(block, description=f"{block.description} {said}".strip())
        if isinstance(block, Chart)
        else block
        for block in section.blocks(subject)
    ]


def _verdict(subject: Subject) -> list[Block]:
    added = [block for section in sections(subject) for block in section.verdict(subject)]
    return [
        *headline.judgement(subject),
        *added,
        headline.totals(subject),
        *effects.findings(subject),
    ]


VERDICT = Section("verdict", "Verdict", _verdict)
