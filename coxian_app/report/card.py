"""The model card: a model's purpose, data, exclusions, accuracy and limits on one page."""

from coxian_app import __version__
from coxian_app.formatting import capitalised, duration, joined, plural, trimmed
from coxian_app.report import characteristics, headline, validation
from coxian_app.report.content import Block, Section, Text
from coxian_app.report.subject import Subject
from coxian_app.report.wording import METHODS, PHASES_ARE_NOT_STAGES, as_censoring


def blocks(subject: Subject) -> list[Block]:
    return [
        _purpose(subject),
        _data(subject),
        Text("Exclusions", [" ".join(characteristics.exclusions(subject))]),
        *validation.SECTION.verdict(subject),
        *validation.card_blocks(subject),
        _limits(subject),
    ]


def _purpose(subject: Subject) -> Text:
    model, spec = subject.model, subject.model.spec
    inputs = f"their results so far of {joined(list(map(subject.mapping.label, spec.markers)))}"
    if covariates := [name for name in spec.columns if name not in spec.markers]:
        inputs += f", with {joined(covariates)}"
    method = "Entered by its parameters" if subject.model.entered else METHODS[spec.method].title
    rivals = f", with {joined(list(model.competing))} competing," if model.competing else ""
    return Text(
        "Purpose",
        [
            f"It forecasts one patient's risk of {subject.mapping.event_name}{rivals} from "
            f"{inputs}. It is for clinicians who care for patients like those below, to "
            "support their judgement. It does not say what a treatment would do, and it is not a "
            "certified medical device."
        ],
        {
            "Method": method,
            "Survival": f"Coxian, {plural(model.phases, 'phase')}",
            "Software": f"Coxian {__version__}",
        },
    )


def _data(subject: Subject) -> Text:
    facts = {"Cohort": subject.source} | characteristics.totals(subject)
    shown = ["The model was not fitted to these patients."] if subject.model.entered else []
    return Text("Data", shown + headline.other_patients(subject), facts)


def _limits(subject: Subject) -> Text:
    model, scope = subject.model, subject.model.scope
    said = characteristics.exclusions(subject)
    doubts = [text for text in (*subject.verdict.doubts, *model.tallies) if text not in said]
    if not model.converged:
        doubts.insert(0, "The fit did not converge. Do not rely on it.")
    known = [
        f"{subject.mapping.label(name)} from {trimmed(low, 4)} to {trimmed(high, 4)}"
        for name, (low, high) in scope.limits.items()
    ]
    if scope.support is not None:
        start = f"from {trimmed(model.origin, 3)}" if model.origin else "up"
        known.append(f"times {start} to {duration(scope.support, subject.unit)}")
    reach = [f"Its data cover {joined(known)}. Beyond these it extrapolates."] if known else []
    general = (
        "Its accuracy holds for this cohort's patients, care and assays; validate it again "
        f"elsewhere, and as they change. {PHASES_ARE_NOT_STAGES}"
    )
    return Text(
        "Limits",
        [*map(capitalised, doubts), " ".join([*reach, as_censoring(subject.censored), general])],
    )


SECTION = Section("card", "Model card", blocks)
