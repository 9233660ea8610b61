"""Turning a Python function of tensors into one call."""

import contextvars
import functools
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._tensor import xla_callback
from baselines._tensor.backend import tf
from baselines._tensor.direct_call import FlatCall, direct_call
from baselines._tensor.packing import Packing

Metrics: TypeAlias = dict[str, Any]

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
    return _by_shapes(lambda specs: _trace(function, specs, xla))


def compile_update(
    update: Callable[..., Metrics | None],
    *,
    xla: bool,
    is_stacked: bool = False,
    then: Callable[[], Any] | None = None,
    mirror: Any = None,
) -> Callable[..., dict[str, Any]]:
    """`compile_function` for a function that gives named metrics, which travel as one vector.

    With `is_stacked` it runs for each row of its positional arguments. `mirror` gets the weights that it leaves.
    """

    def trace(names: tuple[str, ...], specs: tuple[Any, ...]) -> Callable[[list[np.ndarray]], dict[str, Any]]:
        layout = _Layout()

        def in_graph(positional: tuple[Any, ...], shared: tuple[Any, ...]) -> tuple[tf.Tensor, Any]:
            def step(arguments: tuple[Any, ...]) -> tf.Tensor:
                return layout.pack(update(*arguments, **dict(zip(names, shared, strict=True))))

            packed = _for_each_row(step, positional) if is_stacked else step(positional)
            if then is not None:
                then()
            return packed, mirror and mirror.tensor()

        given = [spec for spec in _leaves(specs) if spec is not None]
        wide = [index for index, spec in enumerate(given) if spec.dtype == tf.float64]
        narrowed = [tf.TensorSpec(spec.shape) if index in wide else spec for index, spec in enumerate(given)]
        program = _trace(in_graph, _filled(specs, narrowed), xla)

        def run(arrays: list[np.ndarray]) -> dict[str, Any]:
            for index in wide:
                arrays[index] = arrays[index].astype(np.float32)
            packed, weights = program(arrays)
            if mirror:
                mirror.take(weights)
            return layout.unpack(packed)

        return run

    by_names = functools.cache(lambda names: _by_shapes(functools.partial(trace, names)))
    return lambda *positional, **shared: by_names(tuple(shared))(positional, tuple(shared.values()))


def repeat(step: Callable[[tf.Tensor], Any], count: int) -> Metrics:
    """The mean metrics of `step(0)` to `step(count - 1)`, as one loop of a compiled function.

    A step gives its metrics, or those and whether to go on.
    """

    def with_verdict(index: tf.Tensor) -> tuple[Metrics, Any]:
        result = step(index)
        return result if isinstance(result, tuple) else (result, tf.constant(True))

    body = tf.function(with_verdict, autograph=False).get_concrete_function(tf.TensorSpec((), tf.int32))

    def take_next(index: tf.Tensor, sums: Metrics, _: tf.Tensor) -> tuple[Any, ...]:
        metrics, goes_on = body(index)
        return index + 1, {name: sums[name] + metrics[name] for name in sums}, goes_on

    zeros = {name: tf.zeros(value.shape) for name, value in body.structured_outputs[0].items()}
    taken, sums, _ = tf.while_loop(
        lambda index, _, goes_on: goes_on & (index < count), take_next, (0, zeros, True), parallel_iterations=1
    )
    return {name: total / tf.cast(taken, tf.float32) for name, total in sums.items()}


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


class _Layout:
    """Where each metric is in the vector that holds them all."""

    def pack(self, metrics: Metrics | None) -> tf.Tensor:
        if not isinstance(metrics, dict | None):
            raise UsageError(f"An update gave a {type(metrics).__name__}. Return a dict of metrics by name, or None.")
        tensors = {name: tf.cast(value, tf.float32) for name, value in (metrics or {}).items()}
        shapes = [tuple(tensor.shape) for tensor in tensors.values()]
        edges = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
        self._places = list(zip(tensors, shapes, itertools.starmap(slice, edges), strict=True))
        return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors.values()] or [[0.0]], axis=0)

    def unpack(self, packed: np.ndarray) -> dict[str, Any]:
        """Floats for the scalars of a single step, and otherwise arrays."""
        metrics = {}
        for name, shape, place in self._places:
            if shape:
                metrics[name] = packed[..., place].reshape(packed.shape[:-1] + shape)
            else:
                metrics[name] = packed.item(place.start) if packed.ndim == 1 else packed[:, place.start]
        return metrics


def _by_shapes(trace: Callable[[tuple[Any, ...]], Callable[[list[np.ndarray]], Any]]) -> Callable[..., Any]:
    programs: dict[tuple[Any, ...], Callable[[list[np.ndarray]], Any]] = {}

    def call(*args: Any) -> Any:
        arrays: list[np.ndarray] = []
        key = _take_arrays(args, arrays)
        if (program := programs.get(key)) is None:
            if any(array.dtype.kind not in "biuf" for array in arrays):
                raise UsageError("A compiled function takes only arrays, numbers, None, and tuples of those.")
            program = programs[key] = trace(_filled(args, [tf.TensorSpec(x.shape, x.dtype) for x in arrays]))
        return program(arrays)

    return call


def _take_arrays(tree: tuple[Any, ...], arrays: list[np.ndarray]) -> tuple[Any, ...]:
    """Add the leaves that are not None to `arrays`. The result has their places, shapes and dtypes."""
    forms: list[Any] = []
    for part in tree:
        if part is None:
            forms.append(None)
        elif isinstance(part, tuple):
            forms.append(_take_arrays(part, arrays))
        else:
            array = part if type(part) is np.ndarray else _as_array(part)
            arrays.append(array)
            forms += array.shape, array.dtype
    return tuple(forms)


def _for_each_row(function: Callable[[Any], tf.Tensor], stacks: Any) -> tf.Tensor:
    """`function` of the first row of each tensor in `stacks`, then of the second, and so on, with stacked results."""
    tensors = [tensor for tensor in _leaves(stacks) if tensor is not None]
    if len(counts := {tensor.shape[0] if tensor.shape.rank else None for tensor in tensors}) > 1 or None in counts:
        raise UsageError("Each positional argument needs a row for each step. Pass what the steps share by keyword.")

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
    if type(results) is tuple and not any(part is None or isinstance(part, tuple) for part in results):
        return lambda arrays: tuple(run([packing.pack(arrays)] if packing else arrays))
    return lambda arrays: _filled(results, run([packing.pack(arrays)] if packing else arrays))


def _doubling_single_rows(run: FlatCall) -> FlatCall:
    """On some processors, oneDNN convolves one image fifty times more slowly than two."""

    def call(batches: Sequence[np.ndarray]) -> list[np.ndarray]:
        if len(batches[0]) != 1:
            return run(batches)
        return [result[:1] for result in run([np.repeat(batch, 2, axis=0) for batch in batches])]

    return call


def _as_array(value: Any) -> np.ndarray:
    return np.asarray(value, np.float32 if isinstance(value, float) else np.int32 if type(value) is int else None)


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
