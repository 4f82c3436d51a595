"""Finding one extract's patients in another."""

import re

import numpy as np
import pandas as pd


def places(ids: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each id among the others, or -1."""
    return pd.Index(among, dtype=object).get_indexer(pd.Index(ids, dtype=object))


def loosely(patient_id: str) -> str:
    """Without letter case, spaces, leading zeros or a spreadsheet's '.0'.

    The digests of erased ids are made from this, so it must not change.
    """
    return re.sub(r"(?<!\d)0+(?=\d)|\.0+$|\s", "", patient_id.casefold())
