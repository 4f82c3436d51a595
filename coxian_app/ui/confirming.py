"""A button that asks before it acts."""

from typing import Any

import dash_mantine_components as dmc
from dash.development.base_component import Component


def confirm_button(label: str, consequence: str, verb: str, id: Any, **props: Any) -> Component:
    """Only the second button, which has this `id`, acts. Clicking elsewhere closes the question."""
    question = dmc.Stack([dmc.Text(consequence, size="sm"), dmc.Button(verb, id=id)], gap="sm")
    return dmc.Popover(
        [dmc.PopoverTarget(dmc.Button(label, **props)), dmc.PopoverDropdown(question)],
        width=360,
        position="bottom-start",
        shadow="md",
        keepMounted=True,
        trapFocus=True,
        withRoles=False,  # they would land on a wrapper, not on the button
    )
