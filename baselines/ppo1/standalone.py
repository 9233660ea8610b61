"""The base of the policies that a `policy_fn` makes."""

from typing import Any

from baselines import kit

from .policy import Policy
from .ppo1 import learn


class StandalonePolicy(Policy):
    """A `Policy` that is made from bare spaces, and can act, save and load as a model does."""

    recurrent = False

    def __init__(self, ob_space: Any, ac_space: Any, network: kit.Network, gaussian_fixed_var: bool = True) -> None:
        super().__init__(kit.EnvSpec(ob_space, ac_space), network, gaussian_fixed_var)
        self._network = network
        self._model: kit.Model | None = None

    @property
    def model(self) -> kit.Model:
        """A model of ppo1 that has this very policy, and an optimiser of its own."""
        if self._model is None or self._model.spec is not self.spec:
            self._model = kit.model_of(learn, self.spec, self._network, unsaved={"policy": self})
        return self._model

    def predict(self, obs: Any, **keywords: Any) -> tuple[Any, Any]:
        return self.model.predict(obs, **keywords)

    def make_env(self, render_mode: str | None = None) -> Any:
        return self.model.make_env(render_mode)

    def save(self, save_path: kit.PathLike) -> None:
        self.model.save(save_path)

    def load(self, load_path: kit.PathLike) -> None:
        self.model.load(load_path)
