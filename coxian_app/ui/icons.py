"""Icons: the SVG files in assets/icons, drawn in the colour of the text around them."""

from dash import get_asset_url, html
from dash.development.base_component import Component


def icon(name: str) -> Component:
    """The icon of that file name. It is decoration, so put words beside it."""
    picture = f"url({get_asset_url(f'icons/{name}.svg')})"
    return html.Span(className="icon", style={"maskImage": picture, "WebkitMaskImage": picture})
