"""Names for the kinds of array, for annotations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Indices = NDArray[np.intp]  # positions
Codes = NDArray[np.intp]  # each row's group or level, numbered from 0
Hashes = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Times = NDArray[np.datetime64]
Matrix = Any  # float32 (rows, features): an array, or a CSR matrix for a linear model on a table
