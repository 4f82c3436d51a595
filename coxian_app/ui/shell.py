"""The frame around every page: the product's name, navigation and who is signed in."""

from collections.abc import Collection
from typing import NamedTuple

import dash
import dash_mantine_components as dmc
from dash import ALL, ClientsideFunction, Input, Output, State, dcc, html
from dash.development.base_component import Component

from coxian_app import __version__
from coxian_app.ui.components import aria
from coxian_app.ui.icons import icon
from coxian_app.ui.links import href
from coxian_app.ui.theme import THEME

LOCATION = "shell-location"
NAV_LINK = "shell-nav-link"

INDEX_STRING = """<!DOCTYPE html>
<html lang="en">
<head>{%metas%}<title>{%title%}</title>{%favicon%}{%css%}</head>
<body>
<noscript>Coxian needs JavaScript. Turn it on for this site, then reload the page.</noscript>
{%app_entry%}{%config%}{%scripts%}{%renderer%}
</body>
</html>"""


class Section(NamedTuple):
    """An entry in the navigation. Hiding one is a courtesy: the service checks access."""

    label: str
    icon: str
    paths: tuple[str, ...]  # where it leads, then other paths that belong to it
    roles: tuple[str, ...]


SECTIONS = (
    Section("Cohorts", "layers", ("/cohorts", "/import", "/fits", "/worked-example"), ("analyst",)),
    Section("Unit", "list", ("/unit",), ("clinician", "analyst")),
    Section("Patient", "pulse", ("/patient",), ("clinician", "analyst")),
    Section("People", "people", ("/admin/people", "/admin/tokens"), ("administrator",)),
    Section("Audit trail", "shield", ("/admin/audit",), ("administrator",)),
)


def sections_for(roles: Collection[str]) -> list[Section]:
    """The sections that someone with these roles can use."""
    return [section for section in SECTIONS if set(section.roles) & set(roles)]


def frame(name: str, roles: Collection[str], csrf_token: str) -> Component:
    """The whole layout, for one signed-in person."""
    links = [_nav_link(section) for section in sections_for(roles)]
    bar = [
        dcc.Link("Coxian", href=href("/"), className="brand"),
        html.Nav(links, className="nav", **aria(label="Main")),
        _account(name, roles, csrf_token),
    ]
    footer = (
        f"Coxian {__version__}. Forecasts support clinical judgement and do not replace it. "
        "Not a certified medical device."
    )
    return dmc.MantineProvider(
        [
            dcc.Location(id=LOCATION, refresh=False),
            html.A("Skip to content", href="#content", className="skip-link"),
            html.Header(html.Div(bar, className="top-bar-row"), className="top-bar"),
            html.Main(dash.page_container, id="content", className="content", tabIndex=-1),
            html.Footer(footer, className="footer"),
        ],
        theme=THEME,
        forceColorScheme="light",
    )


def _nav_link(section: Section) -> Component:
    paths = [href(path) for path in section.paths]
    return dmc.Anchor(
        [icon(section.icon), section.label],
        id={"type": NAV_LINK, "paths": " ".join(paths)},
        href=paths[0],
        underline="never",
        className="nav-link",
    )


def _account(name: str, roles: Collection[str], csrf_token: str) -> Component:
    who = [html.Div(name, className="account-name"), html.Div(", ".join(sorted(roles)))]
    token = dcc.Input(type="hidden", name="csrf_token", value=csrf_token)
    button = html.Button([icon("sign-out"), "Sign out"], type="submit", className="button-quiet")
    sign_out = html.Form(
        [html.Div(token, hidden=True), button], action=href("/sign-out"), method="POST"
    )
    password = html.A([icon("lock"), "Password"], href=href("/password"), className="button-quiet")
    return html.Div(
        [html.Div(who, className="account-who"), password, sign_out], className="account"
    )


dash.clientside_callback(
    ClientsideFunction("shell", "markCurrentSection"),
    Output({"type": NAV_LINK, "paths": ALL}, "aria-current"),
    Input(LOCATION, "pathname"),
    State({"type": NAV_LINK, "paths": ALL}, "id"),
)
