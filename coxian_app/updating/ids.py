"""One patient's id as different programs write it."""

import re


def loosely(patient_id: str) -> str:
    """Without letter case, spaces, leading zeros or a spreadsheet's '.0'."""
    return re.sub(r"(?<!\d)0+(?=\d)|\.0+$|\s", "", patient_id.casefold())
