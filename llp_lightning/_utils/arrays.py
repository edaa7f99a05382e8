"""Names for the kinds of array that pass between folders."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

#: Stands in an array of class numbers for a text that has no class.
NO_LABEL = -1
