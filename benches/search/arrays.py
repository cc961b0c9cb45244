"""Array types and the number of neighbours that every search asks for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

K = 10

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]
Columns = dict[str, NDArray[Any]]
