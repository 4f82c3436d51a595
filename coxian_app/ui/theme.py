"""The Mantine theme, which matches inputs and buttons to assets/base.css."""

from typing import Any

from coxian_app.figures.base import FONT, INK

THEME: dict[str, Any] = {
    "fontFamily": FONT,
    "black": INK,
    "primaryColor": "brand",
    "primaryShade": 7,
    "colors": {
        "brand": [
            "#eef6fa",
            "#dcecf4",
            "#b7d8e8",
            "#8dc1da",
            "#5fa6c8",
            "#3a8db5",
            "#1b749f",
            "#0b5f8a",
            "#094e72",
            "#083d59",
        ]
    },
    "defaultRadius": 6,
    "cursorType": "pointer",
    "respectReducedMotion": True,
    "components": {
        "InputWrapper": {
            # Help goes under the input, so that inputs side by side stay level.
            "defaultProps": {"inputWrapperOrder": ["label", "input", "description", "error"]}
        },
        "Modal": {"defaultProps": {"centered": True, "closeButtonProps": {"aria-label": "Close"}}},
    },
}
