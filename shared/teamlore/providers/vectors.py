"""The type of an embedding."""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
