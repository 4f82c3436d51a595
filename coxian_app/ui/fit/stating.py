"""The card on which an analyst states the times and differences of a fit's ratios."""

from typing import Any

import dash_mantine_components as dmc
from dash import ALL, Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.numerals import read_number, read_numbers, written
from coxian_app.report.subject import Stated
from coxian_app.service import fits, reports
from coxian_app.ui.components import Content, card, error_notice, number_field
from coxian_app.web.identity import current_account
from coxian_core.errors import InputError

FIT = "stating-fit"
AT = "stating-at"
AHEAD = "stating-ahead"
DIFFERENCE = "stating-difference"
APPLY = "stating-apply"
APPLIED = "stating-applied"
MESSAGE = "stating-message"

_DIFFERENCES = {"type": DIFFERENCE, "index": ALL}
_MEANINGS = {"plus": "difference", "times": "times as high"}


def stating_card(fit_id: str) -> Component | None:
    try:
        stated = reports.ratios(current_account(), fit_id)
    except InputError:  # the section above it gives the reason
        return None
    unit = fits.get(current_account(), fit_id).model.time_unit
    ahead = ", ".join(map(written, stated.ahead))
    fields = [
        number_field(AT, f"Forecast made at ({unit})", stated.at),
        dmc.TextInput(id=AHEAD, label=f"Times ahead ({unit})", value=ahead),
        *(
            number_field(
                {"type": DIFFERENCE, "index": place},
                f"{each.column}: {_MEANINGS[each.kind]}",
                float(each.value),
                name=each.column,
            )
            for place, each in enumerate(stated.contrasts)
            if each.kind in _MEANINGS
        ),
    ]
    return card(
        html.Div(fields, className="fit-fields"),
        html.Div(id=MESSAGE),
        dmc.Button("Use these", id=APPLY, variant="default"),
        dcc.Store(FIT, data=fit_id),
        dcc.Store(APPLIED),
        title="Other times and differences",
        description="They are kept with the fit, for this page and its files. No forecast changes.",
    )


@callback(
    Output(MESSAGE, "children"),
    Output(APPLIED, "data"),
    Input(APPLY, "n_clicks"),
    State(AT, "value"),
    State(AHEAD, "value"),
    State(_DIFFERENCES, "name"),
    State(_DIFFERENCES, "value"),
    State(FIT, "data"),
    prevent_initial_call=True,
)
def apply(
    clicks: int | None, at: Any, ahead: Any, names: list[str], sizes: list[Any], fit_id: str
) -> tuple[Content, Any]:
    if not clicks:
        return no_update, no_update
    try:
        stated = Stated(
            read_number(at, "The time of the forecast"),
            read_numbers(ahead, "Each time ahead"),
            {
                name: read_number(size, f"The difference in '{name}'")
                for name, size in zip(names, sizes, strict=True)
            },
        )
        reports.state_effects(current_account(), fit_id, stated)
    except InputError as error:
        return error_notice(str(error)), no_update
    return None, clicks
