"""Finding one extract's patients in another."""

import numpy as np
import pandas as pd


def places(ids: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position of each id among the others, or -1."""
    return pd.Index(among, dtype=object).get_indexer(pd.Index(ids, dtype=object))
