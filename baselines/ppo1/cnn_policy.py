"""PPO1's policy for images."""

from typing import Any, Literal

from baselines import kit

from .standalone import StandalonePolicy

__all__ = ["CnnPolicy"]


class CnnPolicy(StandalonePolicy):
    """One convolutional network under both heads, for pixels from 0 to 255.

    Args:
        name: Kept as `scope`. It has no other effect.
        ob_space: The observation space.
        ac_space: The action space.
        kind: large is the network of Mnih et al. (2015), and small that of Mnih et al. (2013).
    """

    @kit.checked
    def __init__(self, name: str, ob_space: Any, ac_space: Any, kind: Literal["large", "small"] = "large") -> None:
        self.scope = name
        network = "cnn" if kind == "large" else "ppo1_cnn_small"
        super().__init__(ob_space, ac_space, kit.Network(network, value_network="shared", normalize_observations=False))
