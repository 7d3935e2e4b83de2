"""The keys by which two tables' rows match."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlassess.reading.cells import Cells, Floats, among
from mlassess.reading.missing import MISSING_WORDS
from mlassess.reading.spelling import usual_spelling

Keys = NDArray[np.uint64]  # 0 is a missing key, which matches nothing
_ODD = np.uint64(0x9E3779B97F4A7C15)  # so that the order of a key's parts counts


def key_hashes(parts: Iterable[Cells | Floats], n_rows: int) -> Keys:
    """(rows,), from columns of cells or of times. As among ids, 7, 7.0 and 007 are equal."""
    keys = np.ones(n_rows, np.uint64)
    for part in parts:
        if isinstance(part, Cells):
            cells = part.as_text().distinct()
            text = pc.replace_substring_regex(usual_spelling(cells.values), r"^0+(\d)", r"\1")
            hashes = pd.util.hash_array(text.to_numpy(zero_copy_only=False), categorize=False)
            hashes = cells.spread(np.where(among(text, ["", *MISSING_WORDS]), 0, hashes))
        else:
            hashes = np.where(np.isnan(part), 0, pd.util.hash_array(part + 0.5))  # 0 hashes to 0
        missing = (keys == 0) | (hashes == 0)
        keys *= _ODD
        keys += hashes
        keys[missing] = 0
    return keys
