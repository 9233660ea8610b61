"""The Q-network of `deepq.learn`, for Keras models of your own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines import kit

__all__ = ["build_q_func"]


@kit.checked
def build_q_func(
    network: Any,
    hiddens: Sequence[kit.Count] = (256,),
    dueling: bool = True,
    layer_norm: bool = False,
    **network_kwargs: Any,
) -> Callable[..., Any]:
    """A function from a `keras.Input` and the number of actions to Q-values. Each call of it makes new layers.

    Args:
        network: A registered name, a Keras layer or model, or a function from observations to features.
        hiddens: The sizes of the ReLU layers in each stream that follows the network.
        dueling: Whether a second stream gives the state's value, and the first only the actions' advantages.
        layer_norm: Whether to normalise the streams' hidden layers.
        network_kwargs: Options of the named network.
    """
    torsos = kit.Network(network, network_kwargs)

    @kit.checked
    def q_func(input_placeholder: Any, num_actions: kit.Count) -> Any:
        shape = tuple(input_placeholder.shape[1:])
        spec = kit.EnvSpec(spaces.Box(-np.inf, np.inf, shape), spaces.Discrete(num_actions))
        torso = torsos.torso(spec, shape=shape, recurrent=True, may_share=True)
        if isinstance(torso, kit.Recurrent):
            raise kit.UsageError("A Q-function can't have a recurrent network. Choose another.")
        return kit.QNetwork(torso, num_actions, hiddens, dueling, layer_norm)(input_placeholder)

    return q_func
