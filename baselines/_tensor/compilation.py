"""Turning a Python function of tensors into one call."""

import contextvars
import os
from collections.abc import Callable, Iterable
from typing import Any

from baselines._errors import UsageError
from baselines._mpi.team import Team
from baselines._tensor import xla_callback
from baselines._tensor.backend import keras, tf

tracing_for_xla = contextvars.ContextVar("tracing_for_xla", default=False)
_traces = 0

# On a CPU, plain graphs run convolutions twice as fast as XLA; a Lambda may hold ops that XLA lacks.
_SLOW_OR_UNKNOWN = ("Conv", "Pooling", "Lambda")


def prefers_xla(networks: Iterable[Any], team: Team) -> bool:
    """Whether updates of these Keras networks should use XLA. BASELINES_XLA overrides the choice."""
    setting = os.environ.get("BASELINES_XLA") or None
    if setting not in (None, "0", "1"):
        raise UsageError(f"BASELINES_XLA is {setting!r}. Set it to 0 or 1, or unset it.")
    if team.size > 1 and setting != "0" and not xla_callback.is_available():
        if setting == "1":
            raise UsageError("XLA can't call MPI with this TensorFlow build or device. Unset BASELINES_XLA.")
        return False
    return setting == "1" if setting else all(map(_suits_xla, networks))


def _suits_xla(layer: Any) -> bool:
    if not type(layer).__module__.startswith(("keras.", "baselines.")):
        return False
    if isinstance(layer, keras.Model):
        return all(map(_suits_xla, layer.layers))
    return not any(word in type(layer).__name__ for word in _SLOW_OR_UNKNOWN)


def trace_count() -> int:
    """How often any function has been traced in this process. After warm-up it should stand still."""
    return _traces


def compile_function(function: Callable[..., Any], *, xla: bool) -> Any:
    """Traces once for each set of shapes. Pass numbers that change, such as learning rates, as arrays."""

    def traced(*args: Any) -> Any:
        global _traces
        _traces += 1
        token = tracing_for_xla.set(xla)
        try:
            return function(*args)
        finally:
            tracing_for_xla.reset(token)

    return tf.function(traced, jit_compile=xla, autograph=False)


def compile_for_any_batch(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """A plain graph from arrays to arrays, traced once, at its first call."""
    graph = tf.function(function, input_signature=specs, autograph=False)
    concrete = None

    def call(*arrays: Any) -> Any:
        nonlocal concrete
        concrete = concrete or graph.get_concrete_function()
        tensors = [tf.constant(array, spec.dtype) for array, spec in zip(arrays, specs, strict=True)]
        results = concrete(*tensors)
        return [result.numpy() for result in results] if isinstance(results, tuple) else results.numpy()

    return call
