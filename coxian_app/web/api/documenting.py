"""What the schemas share."""

from typing import Any


def about(description: str) -> dict[str, Any]:
    """A field's line in the OpenAPI description: `fields.Float(**about("In days."))`."""
    return {"metadata": {"description": description}}
