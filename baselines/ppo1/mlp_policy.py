"""PPO1's fully connected policy."""

from typing import Any

from baselines._arguments import Count, Natural, checked
from baselines._envs.spaces import as_gymnasium_space
from baselines._envs.spec import EnvSpec
from baselines.ppo1._policy import Policy

__all__ = ["MlpPolicy"]


class MlpPolicy(Policy):
    """Separate tanh networks for the policy and the value, on observations that `ob_rms` standardises.

    Args:
        name: Kept as `scope`. It has no other effect.
        ob_space: The observation space.
        ac_space: The action space.
        hid_size: Units in each hidden layer.
        num_hid_layers: Hidden layers of each network.
        gaussian_fixed_var: Whether the deviations of Box actions are free weights, or else outputs of the network.
    """

    recurrent = False

    @checked
    def __init__(
        self,
        name: str,
        ob_space: Any,
        ac_space: Any,
        hid_size: Count,
        num_hid_layers: Natural,
        gaussian_fixed_var: bool = True,
    ) -> None:
        self.scope = name
        interface = EnvSpec(as_gymnasium_space(ob_space), as_gymnasium_space(ac_space))
        super().__init__(
            interface, "mlp", "copy", None, gaussian_fixed_var, num_hidden=hid_size, num_layers=num_hid_layers
        )
