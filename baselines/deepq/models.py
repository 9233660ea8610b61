"""The Q-network of `deepq.learn`, for Keras models of your own."""

from collections.abc import Callable, Sequence
from typing import Any

from baselines._arguments import Count, checked
from baselines._errors import UsageError
from baselines._tensor.network_choice import NetworkChoice
from baselines._tensor.recurrent import Recurrent
from baselines.deepq._network import QNetwork

__all__ = ["build_q_func"]


@checked
def build_q_func(
    network: Any,
    hiddens: Sequence[Count] = (256,),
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
    choice, is_used = NetworkChoice(network, network_kwargs), False

    @checked
    def q_func(input_placeholder: Any, num_actions: Count, scope: Any = None, reuse: bool = False) -> Any:
        """`scope` has no effect."""
        nonlocal is_used
        if reuse:
            raise UsageError("There are no variable scopes to reuse. Make a keras.Model of the result and call that.")
        torso, is_used = choice.build(tuple(input_placeholder.shape[1:]), as_copy=is_used), True
        if isinstance(torso, Recurrent):
            raise UsageError("A Q-function can't have a recurrent network. Choose another.")
        return QNetwork(torso, num_actions, hiddens, dueling, layer_norm)(input_placeholder)

    return q_func
