"""The arithmetic of one env step. On a few numbers, each NumPy call costs more than all of its work.

`plain` defines these functions. `compiled.c` has the same ones, and is built at installation where a C compiler is.
"""

import importlib
from typing import Any

from baselines._kernels import plain

try:
    _built: Any = importlib.import_module("baselines._kernels.compiled")
except ImportError:
    _built = None

# After an update of an editable installation, what was built may be of older code.
is_compiled = getattr(_built, "VERSION", None) == plain.VERSION
kernels: Any = _built if is_compiled else plain
