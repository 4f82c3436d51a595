"""The choices of a fit, as a form, and the form's values as a `ModelSpec`."""

from collections.abc import Iterable, Mapping
from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, clientside_callback, dcc, html
from dash.development.base_component import Component

from coxian_app.numerals import read_whole
from coxian_app.report.wording import LINKS, METHODS, TRANSPLANT_MODELS
from coxian_app.service.fits import LONGEST_NAME, Choices
from coxian_app.ui.components import columns, number_field, options, page
from coxian_core.data.design import MOST_LEVELS
from coxian_core.data.spec import MOST_PHASES, ModelSpec

MARKERS = "fit-markers"
LOG = "fit-log"
COVARIATES = "fit-covariates"
TRENDS = "fit-trend-covariates"
RISKS = "fit-risk-covariates"
REFERENCE = "fit-reference"
METHOD = "fit-method"
LINK = "fit-link"
VARIANT = "fit-transplant-model"
SLOPE = "fit-slope"
PHASES = "fit-phases"
MAX_PHASES = "fit-max-phases"
SEED = "fit-seed"
NAME = "fit-name"
AUTO = "auto"
_SET_ASIDE = "fit-markers-set-aside"

_REFERENCES = {"type": REFERENCE, "index": ALL}
_COVARIATES = (COVARIATES, TRENDS, RISKS)
_FIELDS = (MARKERS, LOG, *_COVARIATES, METHOD, LINK, VARIANT, PHASES, MAX_PHASES, SEED, NAME)
_OWN_FIELDS = {"link": LINK, "random_slope": SLOPE, "transplant_variant": VARIANT}
VALUES = {
    **{field: State(field, "value") for field in _FIELDS},
    SLOPE: State(SLOPE, "checked"),
    "referenced": State(_REFERENCES, "name"),
    "references": State(_REFERENCES, "value"),
}
"""What a callback takes from the form, for `spec_from`."""


def main_choices(choices: Choices, spec: ModelSpec) -> Component:
    markers = choices.mapping.markers
    logged = {*spec.log_markers, *(m for m in choices.mapping.log_markers if m not in spec.markers)}
    chosen = columns(
        _several(MARKERS, "Markers", "The repeated measurements to follow", markers, spec.markers),
        _several(
            LOG,
            "On the log scale",
            "For markers that are skewed, such as bilirubin",
            markers,
            logged,
        ),
        min_width=280,
    )
    state = {"default": ModelSpec(markers[:1]).method, "was": spec.method}
    method = _one_of(METHOD, "Method", METHODS, spec.method)
    return page(chosen, method, dcc.Store(_SET_ASIDE, data=state))


# The other methods are made for one marker, and some refuse several. Going back restores them.
clientside_callback(
    """(method, chosen, offered, state) => {
        let aside = state.aside;
        if (method === state.default) {
            if (aside?.[0] === chosen.join()) chosen = aside;
            aside = null;
        } else if (state.was === state.default && chosen.length === offered.length) {
            [aside, chosen] = [chosen, chosen.slice(0, 1)];
        }
        return [chosen, {...state, was: method, aside}];
    }""",
    Output(MARKERS, "value"),
    Output(_SET_ASIDE, "data"),
    Input(METHOD, "value"),
    State(MARKERS, "value"),
    State(MARKERS, "data"),
    State(_SET_ASIDE, "data"),
    prevent_initial_call=True,
)


def more_choices(choices: Choices, spec: ModelSpec, opened: bool) -> Component:
    covariates = [name for name in choices.mapping.covariates if name in choices.levels]
    references = [
        dmc.Select(
            id={"type": REFERENCE, "index": place},
            name=name,
            label=f"Reference level of {name}",
            placeholder="The commonest",
            data=levels,
            value=spec.reference_levels.get(name),
        )
        for place, (name, levels) in enumerate(choices.levels.items())
        if 0 < len(levels) <= MOST_LEVELS
    ]
    counts = [str(phases) for phases in range(1, MOST_PHASES + 1)]
    body = page(
        columns(
            _several(
                COVARIATES,
                "Covariates of the markers",
                "What else explains a result. Results that lack one are left out.",
                covariates,
                spec.covariates,
            ),
            _several(
                TRENDS,
                "Covariates of the trends",
                "What changes a marker's trend, such as a treatment.",
                covariates,
                spec.trend_covariates,
            ),
            _several(
                RISKS,
                "Covariates of the risk",
                "What else changes survival, such as age. Taken at the first result.",
                covariates,
                spec.risk_covariates,
            ),
            min_width=280,
        ),
        html.Div(references, className="fit-fields"),
        _one_of(LINK, "How the marker sets the risk", LINKS, spec.link or next(iter(LINKS))),
        _one_of(VARIANT, "Transplant model", TRANSPLANT_MODELS, spec.transplant_variant),
        dmc.Checkbox(
            id=SLOPE,
            label="Give each patient a trend of their own",
            description="Needs patients with three results or more. Otherwise only levels differ.",
            checked=spec.random_slope,
        ),
        html.Div(
            [
                dmc.Select(
                    id=PHASES,
                    label="Phases",
                    description="More allow a more flexible curve",
                    data=options({AUTO: "Choose the best"} | {count: count for count in counts}),
                    value=str(spec.phases or AUTO),
                    allowDeselect=False,
                ),
                dmc.Select(
                    id=MAX_PHASES,
                    label="Most phases to try",
                    data=counts,
                    value=str(spec.max_phases),
                    allowDeselect=False,
                ),
                number_field(SEED, "Seed", spec.seed, description="The same seed repeats a fit"),
                dmc.TextInput(
                    id=NAME,
                    label="Name",
                    placeholder="Optional",
                    inputProps={"maxLength": LONGEST_NAME},
                ),
            ],
            className="fit-fields",
        ),
    )
    return html.Details([html.Summary("More choices"), body], open=opened, className="fit-more")


def spec_from(values: Mapping[str, Any]) -> ModelSpec:
    """Choices that the form has hidden take their defaults."""
    own = {name: values[_OWN_FIELDS[name]] for name in _own_choices(values[METHOD])}
    used = [name for field in _COVARIATES for name in values[field]]
    references = zip(values["referenced"], values["references"], strict=True)
    return ModelSpec(
        markers=values[MARKERS],
        log_markers=tuple(name for name in values[MARKERS] if name in values[LOG]),
        covariates=values[COVARIATES],
        trend_covariates=values[TRENDS],
        risk_covariates=values[RISKS],
        reference_levels={name: level for name, level in references if level and name in used},
        method=values[METHOD],
        phases=None if values[PHASES] == AUTO else int(values[PHASES]),
        max_phases=int(values[MAX_PHASES]),
        seed=read_whole(values[SEED], "The seed"),
        **own,
    )


@callback(
    *(Output(field, "display") for field in _OWN_FIELDS.values()),
    Output(MAX_PHASES, "display"),
    Output(_REFERENCES, "display"),
    Input(METHOD, "value"),
    Input(PHASES, "value"),
    *(Input(field, "value") for field in _COVARIATES),
    State(_REFERENCES, "name"),
)
def hide_what_does_not_apply(method: str, phases: str, *names: list[str]) -> tuple[Any, ...]:
    """`names` are those chosen in each list of covariates, then those with a reference level."""
    display = {True: "block", False: "none"}
    shown = *(name in _own_choices(method) for name in _OWN_FIELDS), phases == AUTO
    used = [name for chosen in names[:-1] for name in chosen]
    return *map(display.get, shown), [display[name in used] for name in names[-1]]


def _own_choices(method: str) -> tuple[str, ...]:
    return METHODS[method].choices if method in METHODS else ()


def _several(
    id: str, label: str, description: str, names: Iterable[str], chosen: Iterable[str]
) -> Component:
    offered = list(names)
    return dmc.MultiSelect(
        id=id,
        label=label,
        description=description,
        data=offered,
        value=[name for name in chosen if name in offered],
        disabled=not offered,
        searchable=True,
    )


def _one_of(id: str, label: str, wording: Mapping[str, tuple], chosen: str) -> Component:
    radios = [
        dmc.Radio(value=key, label=title, description=meaning, mt="xs")
        for key, (title, meaning, *_) in wording.items()
    ]
    return dmc.RadioGroup(
        html.Div(radios, className="fit-fields"), id=id, label=label, value=chosen
    )
