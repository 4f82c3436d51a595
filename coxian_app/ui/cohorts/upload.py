"""Where a file is chosen or dropped. assets/import.js sends it and fills the zone's store."""

from dash import ClientsideFunction, Input, Output, clientside_callback, dcc, html
from dash.development.base_component import Component

from coxian_app.importing import limits
from coxian_app.ui.components import aria, page
from coxian_app.ui.icons import icon
from coxian_app.ui.links import href

RESULTS, PATIENTS = "upload-results", "upload-patients"
STEPS = ("Upload", "Confirm the columns", "Review the checks")


def steps(current: int) -> Component:
    items = [
        html.Li(step, **(aria(current="step") if i == current else {}))
        for i, step in enumerate(STEPS)
    ]
    return html.Ol(items, className="steps", **aria(label="Steps of the import"))


def drop_zone(store: str, prompt: str) -> Component:
    data = {"store": store, "url": href("/uploads"), "limit": limits.MOST_BYTES}
    data["refusal"] = limits.TOO_LARGE
    zone = html.Button(
        [icon("upload"), html.Strong(prompt), html.Span("or drop it here", className="muted")],
        id=f"{store}-zone",
        className="drop-zone",
        **{f"data-{name}": str(value) for name, value in data.items()},  # type: ignore[arg-type]
    )
    status = [
        html.Div(id=f"{store}-status", role="status"),
        html.Progress(id=f"{store}-bar", max=100, hidden=True, **aria(label="Upload progress")),
    ]
    remove = html.Button("Remove this file", id=f"{store}-remove", className="upload-remove")
    return page(zone, html.Div([*status, remove], className="upload-status"), dcc.Store(id=store))


for _store in (RESULTS, PATIENTS):
    clientside_callback(
        ClientsideFunction("uploads", "show"),
        Output(f"{_store}-status", "children"),
        Output(f"{_store}-status", "className"),
        Output(f"{_store}-bar", "value"),
        Output(f"{_store}-bar", "hidden"),
        Input(_store, "data"),
    )
