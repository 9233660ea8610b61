"""Turning a Python function of tensors into one call."""

import contextvars
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor import xla_callback
from baselines._tensor.backend import tf
from baselines._tensor.direct_call import FlatCall, direct_call
from baselines._tensor.packing import Packing

tracing_for_xla = contextvars.ContextVar("tracing_for_xla", default=False)
_traces = 0

# On a CPU, plain graphs run convolutions twice as fast as XLA; a Lambda may hold ops that XLA lacks.
_SLOW_OR_UNKNOWN = ("Conv", "Pooling", "Lambda")


def prefers_xla(networks: Iterable[Any], communicator: Communicator) -> bool:
    """Whether updates of these Keras networks should use XLA. BASELINES_XLA overrides the choice."""
    setting = os.environ.get("BASELINES_XLA") or None
    if setting not in (None, "0", "1"):
        raise UsageError(f"BASELINES_XLA is {setting!r}. Set it to 0 or 1, or unset it.")
    if communicator.size > 1 and setting != "0" and not xla_callback.is_available():
        if setting == "1":
            raise UsageError("XLA can't call MPI with this TensorFlow build or device. Unset BASELINES_XLA.")
        return False
    return setting == "1" if setting else all(map(_suits_xla, networks))


def _suits_xla(layer: Any) -> bool:
    if not type(layer).__module__.startswith(("keras.", "baselines.")):
        return False
    if hasattr(layer, "layers"):
        return all(map(_suits_xla, layer.layers))
    return not any(word in type(layer).__name__ for word in _SLOW_OR_UNKNOWN)


def trace_count() -> int:
    """How often any function has been traced in this process. After warm-up it should stand still."""
    return _traces


def compile_function(function: Callable[..., Any], *, xla: bool) -> Callable[..., Any]:
    """A function of tensors as a function of arrays, which is traced once for each set of shapes.

    Arguments and results may be tuples, named or nested, and hold None. Python numbers arrive as 32-bit tensors, so
    a learning rate may change without a new trace.
    """
    programs: dict[tuple[Any, ...], Callable[[list[np.ndarray]], Any]] = {}

    def call(*args: Any) -> Any:
        arrays = [_as_array(leaf) for leaf in _leaves(args)]
        key = tuple([None if array is None else (array.shape, array.dtype) for array in arrays])
        if key not in programs:
            specs = (None if array is None else tf.TensorSpec(array.shape, array.dtype) for array in arrays)
            programs[key] = _trace(function, _nested_like(args, specs), xla)
        return programs[key]([array for array in arrays if array is not None])

    return call


def compile_for_any_batch(function: Callable[..., Any], *specs: tf.TensorSpec) -> Callable[..., Any]:
    """A plain graph from batches to batches, traced once for each set of arguments that are None or left out."""
    programs: dict[tuple[bool, ...], Callable[[list[np.ndarray]], Any]] = {}
    dtypes = [spec.dtype.as_numpy_dtype for spec in specs]

    def call(*arrays: Any) -> Any:
        key = tuple([array is None for array in arrays])
        if key not in programs:
            given = tuple(None if is_absent else spec for is_absent, spec in zip(key, specs, strict=False))
            programs[key] = _trace(function, given, xla=False, is_for_batches=True)
        return programs[key]([np.asarray(a, dtype) for a, dtype in zip(arrays, dtypes, strict=False) if a is not None])

    return call


def repeat_for_rows(function: Callable[[Any], tf.Tensor], stacks: Any) -> tf.Tensor:
    """`function` of the first row of each tensor in `stacks`, then of the second, and so on, with stacked results."""
    tensors = [tensor for tensor in _leaves(stacks) if tensor is not None]

    def on_row(index: Any) -> tf.Tensor:
        return function(_filled(stacks, [tf.gather(tensor, index) for tensor in tensors]))

    if tensors[0].shape[0] == 1:
        return function(_filled(stacks, [tf.squeeze(tensor, 0) for tensor in tensors]))[None]
    return tf.map_fn(on_row, tf.range(tensors[0].shape[0]), fn_output_signature=tf.float32, parallel_iterations=1)


def _trace(
    function: Callable[..., Any], specs: tuple[Any, ...], xla: bool, is_for_batches: bool = False
) -> Callable[[list[np.ndarray]], Any]:
    global _traces
    _traces += 1
    results: Any = None
    given = [spec for spec in _leaves(specs) if spec is not None]
    packing = Packing(given) if xla and Packing.suits(given) else None

    def on_flat_tensors(*tensors: tf.Tensor) -> list[tf.Tensor]:
        nonlocal results
        results = function(*_filled(specs, packing.unpack(*tensors) if packing else tensors))
        return [tf.convert_to_tensor(result) for result in _leaves(results) if result is not None]

    token = tracing_for_xla.set(xla)
    try:
        graph = tf.function(on_flat_tensors, jit_compile=xla, autograph=False)
        concrete = graph.get_concrete_function(*([packing.spec] if packing else given))
    finally:
        tracing_for_xla.reset(token)
    run = direct_call(concrete, xla, lends_inputs=packing is not None)
    if is_for_batches and any(operation.type == "Conv2D" for operation in concrete.graph.get_operations()):
        run = _doubling_single_rows(run)
    return lambda arrays: _filled(results, run([packing.pack(arrays)] if packing else arrays))


def _doubling_single_rows(run: FlatCall) -> FlatCall:
    """On some processors, oneDNN convolves one image fifty times more slowly than two."""

    def call(batches: Sequence[np.ndarray]) -> list[np.ndarray]:
        if len(batches[0]) != 1:
            return run(batches)
        return [result[:1] for result in run([np.repeat(batch, 2, axis=0) for batch in batches])]

    return call


def _as_array(value: Any) -> Any:
    kind = type(value)
    if kind is np.ndarray or value is None:
        return value
    return np.asarray(value, np.float32 if isinstance(value, float) else np.int32 if kind is int else None)


def _leaves(tree: Any) -> list[Any]:
    if not isinstance(tree, tuple):
        return [tree]
    found: list[Any] = []
    for part in tree:
        found += _leaves(part) if isinstance(part, tuple) else (part,)
    return found


def _nested_like(tree: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(tree, tuple):
        return next(leaves)
    return tuple.__new__(type(tree), [_nested_like(part, leaves) for part in tree])


def _filled(tree: Any, values: Iterable[Any]) -> Any:
    """`tree` with `values` in place of the leaves that are not None."""
    remaining = iter(values)
    return _nested_like(tree, iter([None if leaf is None else next(remaining) for leaf in _leaves(tree)]))
