"""GAIL's fully connected policy."""

from typing import Any

from baselines import kit
from baselines.ppo1 import mlp_policy

__all__ = ["MlpPolicy"]

_latest: dict[str, tuple[Any, "MlpPolicy"]] = {}


class MlpPolicy(mlp_policy.MlpPolicy):
    """PPO1's `MlpPolicy`. With `reuse` it shares the weights of the latest one of its name, if there is one."""

    def __init__(
        self,
        name: str,
        reuse: bool = False,
        ob_space: Any = None,
        ac_space: Any = None,
        hid_size: Any = None,
        num_hid_layers: Any = None,
        gaussian_fixed_var: bool = True,
    ) -> None:
        super().__init__(name, ob_space, ac_space, hid_size, num_hid_layers, gaussian_fixed_var)
        form = self.spec.observation_space, self.spec.action_space, self.description
        if not (reuse and name in _latest):
            _latest[name] = form, self
        elif _latest[name][0] == form:
            self.__dict__ = vars(_latest[name][1])
        else:
            raise kit.UsageError(f"The policy {name} has other spaces or sizes than this one. Leave out reuse.")
