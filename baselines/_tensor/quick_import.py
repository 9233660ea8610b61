"""Importing TensorFlow and Keras in half the time, by means that only our own command may use on its process."""

import builtins
import contextlib
import gc
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from typing import Any

# Each of these modules imports a large package, where that is installed, for a feature that few programs use.
_SELDOM_USED = {
    "keras.src.callbacks.orbax_checkpoint": "jax",
    "keras.src.saving.file_editor": "IPython",
    "keras.src.utils.audio_dataset_utils": "scipy",
    "keras.src.visualization.plot_bounding_box_gallery": "matplotlib",
    "keras.src.visualization.plot_image_gallery": "matplotlib",
    "tensorflow.lite.python.util": "jax",
    "tensorflow.python.keras.engine.training_arrays_v1": "scipy",
    "tensorflow.python.keras.engine.training_v1": "scipy",
}

_is_our_command = False


def claim_process() -> None:
    global _is_our_command
    _is_our_command = True


def owns_process() -> bool:
    return _is_our_command


@contextlib.contextmanager
def postponing_seldom_used_packages() -> Iterator[None]:
    """The modules above get stand-ins that import the package on first use. All others get the package itself."""
    usual_import, is_importing = builtins.__import__, True

    class StandIn:
        def __init__(self, name: str) -> None:
            self.__name = name

        def __getattr__(self, attribute: str) -> Any:
            name = f"{self.__name}.{attribute}"
            return StandIn(name) if is_importing else getattr(pkgutil.resolve_name(self.__name), attribute)

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            return pkgutil.resolve_name(self.__name)(*args, **kwargs)

    def import_or_postpone(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        package = _SELDOM_USED.get(globals.get("__name__", "")) if is_importing and isinstance(globals, dict) else None
        if package == name.partition(".")[0] and package not in sys.modules and importlib.util.find_spec(package):
            return StandIn(name if fromlist else package)
        return usual_import(name, globals, locals, fromlist, level)

    builtins.__import__ = import_or_postpone
    try:
        yield
    finally:
        is_importing = False
        if builtins.__import__ is import_or_postpone:
            builtins.__import__ = usual_import


@contextlib.contextmanager
def sparing_the_collector() -> Iterator[None]:
    """For making objects that last as long as the process. Each full collection, and the exit, would visit them all.

    The objects that exist at the end are still freed with their last reference, but no longer as part of a cycle.
    """
    if not gc.isenabled():
        yield
        return
    gc.collect()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
