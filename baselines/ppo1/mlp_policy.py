"""PPO1's fully connected policy."""

from typing import Any

from baselines import kit

from .standalone import StandalonePolicy

__all__ = ["MlpPolicy"]


class MlpPolicy(StandalonePolicy):
    """Separate tanh networks for the policy and the value, on observations that `ob_rms` standardises.

    Args:
        name: Kept as `scope`. It has no other effect.
        ob_space: The observation space.
        ac_space: The action space.
        hid_size: Units in each hidden layer.
        num_hid_layers: Hidden layers of each network.
        gaussian_fixed_var: Whether the deviations of Box actions are free weights, or else outputs of the network.
    """

    @kit.checked
    def __init__(
        self,
        name: str,
        ob_space: Any,
        ac_space: Any,
        hid_size: kit.Count,
        num_hid_layers: kit.Natural,
        gaussian_fixed_var: bool = True,
    ) -> None:
        self.scope = name
        options = {"num_hidden": hid_size, "num_layers": num_hid_layers}
        super().__init__(ob_space, ac_space, kit.Network("mlp", options, value_network="copy"), gaussian_fixed_var)
