"""PPO1's policy for images."""

from typing import Any, Literal

from baselines._arguments import checked
from baselines._envs.spaces import as_gymnasium_space
from baselines._envs.spec import EnvSpec
from baselines.ppo1._policy import SMALL_CNN, Policy

__all__ = ["CnnPolicy"]


class CnnPolicy(Policy):
    """One convolutional network under both heads, for pixels from 0 to 255.

    Args:
        name: Kept as `scope`. It has no other effect.
        ob_space: The observation space.
        ac_space: The action space.
        kind: large is the network of Mnih et al. (2015), and small that of Mnih et al. (2013).
    """

    recurrent = False

    @checked
    def __init__(self, name: str, ob_space: Any, ac_space: Any, kind: Literal["large", "small"] = "large") -> None:
        self.scope = name
        interface = EnvSpec(as_gymnasium_space(ob_space), as_gymnasium_space(ac_space))
        super().__init__(interface, "cnn" if kind == "large" else SMALL_CNN, "shared", normalize_observations=False)
