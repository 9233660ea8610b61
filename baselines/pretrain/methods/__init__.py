"""The losses. Each is made as `METHODS[name](encoder, spec, **settings)`, and knows neither a loop nor a dataset."""

import inspect
from typing import Any

from baselines import kit

from .atc import Atc, Similarity
from .cpc import Cpc
from .inverse import Inverse
from .method import Method
from .pixel_control import PixelControl
from .stdim import StDim
from .vae import Vae

METHODS: dict[str, type[Method]] = {
    "atc": Atc,
    "similarity": Similarity,
    "cpc": Cpc,
    "stdim": StDim,
    "vae": Vae,
    "inverse": Inverse,
    "pixel_control": PixelControl,
}


def settings_of(method: str) -> dict[str, Any]:
    """The settings that the method of this name takes, with their defaults."""
    if method not in METHODS:
        raise kit.UsageError(f"There is no method {method!r}. {kit.suggest(method, [*METHODS, 'distaug'])}")
    parameters = inspect.signature(METHODS[method]).parameters.values()
    return {x.name: x.default for x in parameters if x.default is not x.empty}
