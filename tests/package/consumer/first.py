"""A user's first program, with arrays that are large enough for several threads."""

import os
import platform

import accy
import numpy as np
from numpy.testing import assert_array_equal, assert_raises

# Small integers, whose sums are exact in any order.
x = np.random.default_rng(1).integers(-9, 10, (600, 600)).astype(np.float32)
assert_array_equal(accy.matmul(x, x), x @ x)
assert_array_equal(accy.sort(x), np.sort(x))
assert_array_equal(accy.cumsum(x), np.cumsum(x))
assert_raises(ValueError, accy.matmul, x, x[1:])  # thrown in one library, and caught in another
print("Python", platform.python_version(), "on", os.confstr("CS_GNU_LIBC_VERSION"), "works")
