"""The mixed model: the paper's Tables 1 and 2 and Figure 3."""

from typing import Any

import numpy as np

from coxian_app.figures.base import base_figure, escape, rule
from coxian_app.figures.checks import cloud
from coxian_app.formatting import count, four_figures, number, p_value, two_places
from coxian_app.report.clouds import MOST_POINTS, normal_chart, thinning
from coxian_app.report.content import Block, Chart, Column, Notice, Section, Table, with_model
from coxian_app.report.subject import Subject
from coxian_app.report.wording import at_origin
from coxian_core.data.cohort import even_sample
from coxian_core.errors import InputError
from coxian_core.linear.model import LinearModel
from coxian_core.linear.significance import likelihood_ratio, nested_mixed_models, wald

NESTED = ("No random effects", "Random intercept", "Random intercept and slope")


def blocks(subject: Subject, model: LinearModel) -> list[Block]:
    return [
        *([] if model.entered else [_nested(subject)]),
        _fixed_effects(subject, model),
        *_variances(subject, model),
        *_deviations(subject, model),
    ]


def term_codings(subject: Subject) -> list[str]:
    """The centre or reference level of each of the design's terms."""
    design, plain = subject.model.design, list[str]()
    for covariate in design.covariates:
        coding = f"centred on {number(covariate.centres[0], 4)}"
        if covariate.levels:
            coding = f"against {covariate.levels[0]}"
        plain += [coding] * len(covariate.terms)
    return plain + [f"{plain[row]}, {subject.per_time}" for row in design.trend_rows]


def _nested(subject: Subject) -> Table | Notice:
    try:
        nested = nested_mixed_models(subject.cohort, subject.model.spec)
    except InputError as error:  # the data shown need not be those of the fit
        sentence = f"Its mixed models cannot be fitted to these data. {error}"
        return Notice([sentence], title="Table 1 is left out")
    rows = []
    for marker, fits in nested.items():
        for place, fit in enumerate(fits):
            test: list[float | None] = [None, None, None]
            if place:
                smaller = fits[place - 1]
                extra = fit.parameter_count - smaller.parameter_count
                statistic, p = likelihood_ratio(smaller.log_likelihood, fit.log_likelihood, extra)
                test = [statistic, extra, p]
            label = subject.marker_label(marker)
            rows.append(
                [label, NESTED[place], fit.parameter_count, -2 * fit.log_likelihood, fit.aic, *test]
            )
    return Table(
        "table-1",
        "Table 1. Do patients differ in level and in trend?",
        [
            Column("Marker", None),
            Column("Model", None),
            Column("Parameters", count),
            *(Column(header, two_places) for header in ("−2 log-likelihood", "AIC", "χ²")),
            Column("df", count),
            Column("p", p_value),
        ],
        rows,
        "Each marker alone, by maximum likelihood, with the same fixed effects. "
        "Each test is against the row above.",
        "A variance of zero lies on a boundary, so these p-values err on the large side.",
    )


def _fixed_effects(subject: Subject, model: LinearModel) -> Table:
    rows: list[list[Any]] = []
    first = len(model.chosen.estimates) - len(model.markers.vector)
    fixed = model.markers.fixed_effects
    errors = model.chosen.standard_errors[first : first + fixed.size].reshape(fixed.shape)
    codings = ["", subject.per_time, *term_codings(subject)]
    for k, marker in enumerate(model.spec.markers):
        rows += [
            [subject.marker_label(marker), term, coding, estimate, error, wald(estimate, error)]
            for term, coding, estimate, error in zip(
                model.fixed_terms, codings, fixed[k], errors[k], strict=True
            )
        ]
    return Table(
        "table-2",
        "Table 2. Fixed effects",
        [
            *(Column(header, None) for header in ("Marker", "Term", "Centre or reference")),
            Column("Estimate", four_figures),
            Column("Standard error"),
            Column("p", p_value),
        ],
        rows,
        "As entered." if subject.model.entered else "By maximum likelihood, with Wald tests.",
        f"The intercept is the marker at {at_origin(model)}, with numbers at their centres and "
        "categories at their reference levels.",
    )


def _variances(subject: Subject, model: LinearModel) -> list[Block]:
    markers, names = model.markers, model.spec.markers
    spreads = np.sqrt(np.diag(markers.covariance))
    with np.errstate(invalid="ignore"):
        correlations = markers.covariance / np.outer(spreads, spreads)
    rows = []
    for k, marker in enumerate(names):
        label, level, trend = subject.marker_label(marker), 2 * k, 2 * k + 1
        together = markers.covariance[level, trend], correlations[level, trend]
        residual = markers.residual_variances[k]
        rows += [
            [label, "level (intercept)", spreads[level] ** 2, spreads[level], None, None],
            [
                label,
                f"trend (slope {subject.per_time})",
                spreads[trend] ** 2,
                spreads[trend],
                *together,
            ],
            [label, "residual", residual, np.sqrt(residual), None, None],
        ]
    headers = ("Variance", "Standard deviation", "Covariance with level")
    tables: list[Block] = [
        Table(
            "table-2-variances",
            "Table 2, continued. Random effects",
            [
                Column("Marker", None),
                Column("Term", None),
                *(Column(header, four_figures) for header in headers),
                Column("Correlation"),
            ],
            rows,
        )
    ]
    if len(names) > 1:
        parts = [f"{name} {part}" for name in names for part in ("level", "trend")]
        tables.append(
            Table(
                "table-2-correlations",
                "Correlations between the markers' random effects",
                [Column("Random effect", None), *(Column(part, two_places) for part in parts)],
                [[part, *row] for part, row in zip(parts, correlations, strict=True)],
            )
        )
    return tables


def _deviations(subject: Subject, model: LinearModel) -> list[Block]:
    cohort, charts = subject.cohort, list[Block]()
    drawn = even_sample(len(cohort), MOST_POINTS)
    died, deviations = cohort.event[drawn], model.deviations(cohort)
    for k, marker in enumerate(subject.model.spec.markers):
        level, trend = deviations.T[2 * k : 2 * k + 2]
        label = subject.marker_label(marker)
        linked = "Patients have no trend of their own in this model."
        if level.std() > 0 and trend.std() > 0:
            linked = f"Their correlation is {two_places(np.corrcoef(level, trend)[0, 1])}."
        elif trend.std() > 0:
            linked = "Patients have no level of their own in this model."
        groups = (
            (drawn[died], f"Ended in {subject.mapping.event_name}", {"size": 7}),
            (drawn[~died], "The others", {"size": 7, "color": "#d55e00", "symbol": "diamond"}),
        )
        hover = f"level %{{x:.3g}}<br>trend %{{y:.3g}} {escape(subject.per_time)}<extra></extra>"
        figure = base_figure(
            f"Deviation in level: {label}",
            f"Deviation in trend ({subject.per_time})",
            *(
                cloud(level[some], trend[some], name, marker=style, hovertemplate=hover)
                for some, name, style in groups
            ),
            shapes=[rule(x=0), rule(y=0)],
            height=440,
        )
        charts.append(
            Chart(
                f"figure-3-{k + 1}",
                f"Figure 3. Each patient's level and trend of {marker}",
                figure,
                f"Predicted deviations from the average patient. {linked}"
                + thinning(len(drawn), len(cohort), "patient"),
                wide=True,
                patients=[cohort.ids[some].tolist() for some, _, _ in groups],
                marker=marker,
            )
        )
        shrunk = "Predictions are drawn toward zero, so heavy tails are usual with few results."
        for part, values in (("levels", level), ("trends", trend)):
            charts += normal_chart(values, part, k, marker, shrunk)
    return charts


SECTION = Section("markers", "Marker", with_model(blocks))
