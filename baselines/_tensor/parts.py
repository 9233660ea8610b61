"""Finding the layers, variables and other state that an object holds, under names that a file can keep."""

import types
from collections import deque
from collections.abc import Iterator
from typing import Any

from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._tensor.backend import keras, tf

_UNPREFIXED = ("policy", "online")
_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, EnvSpec, tf.Tensor)


def parts_in(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each variable, each thing with `weights` and each thing with `get_state`, once and under its shortest name.

    The second of `critics` is critic_2, and the `torso` of `target` is target_torso. What `policy` and `online` hold
    keeps its bare name, so that algorithms can take over each other's policies.
    """
    queue, seen = deque(attributes.items()), set()
    while queue:
        name, thing = queue.popleft()
        if id(thing) in seen or isinstance(thing, _OPAQUE):
            continue
        seen.add(id(thing))
        if isinstance(thing, keras.optimizers.Optimizer):
            raise UsageError(
                f"The agent's {name} is a bare Keras optimiser, which would be neither saved nor averaged over ranks. "
                "Use kit.Optimizer(parts, rule=that), and its minimize."
            )
        if has_weights(thing) or (hasattr(thing, "get_state") and name not in _UNPREFIXED):
            yield name, thing
        elif isinstance(thing, list | tuple):
            queue += [(f"{name.removesuffix('s')}_{number}", item) for number, item in enumerate(thing, 1)]
        elif isinstance(thing, dict):
            queue += [(f"{name}_{key}", item) for key, item in thing.items()]
        else:
            prefix = "" if name in _UNPREFIXED else f"{name}_"
            queue += [(prefix + key, item) for key, item in getattr(thing, "__dict__", {}).items() if key[0] != "_"]


def has_weights(part: Any) -> bool:
    return isinstance(part, tf.Variable | keras.Variable) or isinstance(getattr(part, "weights", None), list)


def own_weights(part: Any) -> list[Any]:
    return [part] if isinstance(part, tf.Variable | keras.Variable) else part.weights


def _with_weights(things: tuple[Any, ...]) -> list[Any]:
    """In the order of `things`, however deeply each holds them."""
    return [part for thing in things for _, part in parts_in({"policy": thing}) if has_weights(part)]


def weights_of(*things: Any) -> list[Any]:
    """The weights of layers, variables, and lists or objects that hold those. Each comes once."""
    return list({id(variable_of(w)): w for part in _with_weights(things) for w in own_weights(part)}.values())


def variables_of(*things: Any) -> list[tf.Variable]:
    """The trainable ones of `weights_of`, as TensorFlow variables."""
    return [variable_of(weight) for weight in weights_of(*things) if weight.trainable]


def variable_of(weight: Any) -> tf.Variable:
    return weight.value if isinstance(weight, keras.Variable) else weight


def outer_layers(*things: Any) -> list[Any]:
    """The Keras layers and models that these hold, without the layers inside those."""
    parts = _with_weights(things)
    found = [x for part in parts for x in ([part] if isinstance(part, keras.Layer) else getattr(part, "layers", ()))]
    return list({id(layer): layer for layer in found}.values())


def all_layers(*things: Any) -> list[Any]:
    """The Keras layers that these hold, at every depth."""
    return list({id(x): x for layer in outer_layers(*things) for x in layer._flatten_layers()}.values())


def seed_variables(*things: Any) -> list[Any]:
    """The states of the generators from which layers such as Dropout draw."""
    return [generator.state for layer in all_layers(*things) for generator in layer._seed_generators]


def batch_norms(*things: Any) -> list[Any]:
    return [x for x in all_layers(*things) if isinstance(x, keras.layers.BatchNormalization) and x.trainable]


def note_new_weights(*things: Any) -> None:
    """A Normalization layer works on a copy of its statistics."""
    for layer in all_layers(*things):
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()
