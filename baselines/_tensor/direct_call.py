"""Running a traced function without TensorFlow's Python layers, which cost more than a small update does."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from baselines._tensor.backend import tf
from baselines._tensor.xla_reuse import lasting_name

FlatCall = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


def direct_call(concrete: Any, xla: bool, lends_inputs: bool = False) -> FlatCall:
    """`concrete`, which takes and gives flat lists of tensors, as a function of arrays that it doesn't check.

    The quick way uses names that TensorFlow doesn't promise to keep. Where one is missing, the public way is taken.
    With `lends_inputs` the tensors share the arrays' memory, which is quicker, so nothing may keep them after the call.
    """
    try:
        return _through_the_executor(concrete, xla, lends_inputs)
    except (ImportError, AttributeError):
        return lambda arrays: [result.numpy() for result in concrete(*map(tf.constant, arrays))]


def _through_the_executor(concrete: Any, xla: bool, lends_inputs: bool) -> FlatCall:
    from tensorflow.python.eager.context import context
    from tensorflow.python.eager.execute import quick_execute
    from tensorflow.python.framework.ops import EagerTensor

    name, count, runtime = concrete._inference_function.name, len(concrete.outputs), context()
    name = lasting_name(runtime, name) if xla else name
    # These configure the optimiser and the executor of graphs, and take time to pass.
    settings = (
        None if xla else tuple(item for pair in runtime.function_call_options.as_attrs().items() for item in pair)
    )
    captured, view, from_dlpack = concrete.captured_inputs, EagerTensor._numpy, tf.experimental.dlpack.from_dlpack

    def call(arrays: Sequence[np.ndarray], _kept_alive: Any = concrete) -> list[np.ndarray]:
        if lends_inputs:
            tensors = [from_dlpack(array.__dlpack__()) for array in arrays]
        else:
            tensors = [EagerTensor(array, runtime.device_name) for array in arrays]
        return [
            np.array(view(result)) for result in quick_execute(name, count, tensors + captured, settings, runtime) or ()
        ]

    return call
