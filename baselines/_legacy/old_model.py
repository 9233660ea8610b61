"""A file from OpenAI Baselines' `model.save`, and its conversion to our own saved state."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines._arguments import PathLike
from baselines._entrance.spec import EnvSpec
from baselines._envs.normalizer import Normalizer, settings_in
from baselines._envs.spaces import is_image, layout
from baselines._errors import UsageError
from baselines._legacy.joblib_file import is_joblib_file, read_arrays, refuse_tensorflow_checkpoint
from baselines._legacy.networks import ActorCritic, GoalNetworks, QNetworks
from baselines._legacy.variables import Variables, names_in
from baselines._mpi.launcher import launcher_rank
from baselines._recipe import GAME_FRAMES, EnvRecipe
from baselines._storage.state_file import State

# For each algorithm, how the names of its variables begin, and what reads them.
_FAMILIES: dict[str, tuple[str, type[ActorCritic | QNetworks | GoalNetworks]]] = {
    **{name: (f"{name}_model/", ActorCritic) for name in ("a2c", "acer", "acktr", "ppo2")},
    "deepq": ("deepq/q_func/", QNetworks),
    "her": ("ddpg/main/pi/_0/kernel", GoalNetworks),
}
HER_DEFAULTS = {"max_u": 1.0, "relative_goals": False, "clip_obs": 200.0, "norm_eps": 0.01, "norm_clip": 5.0}
"""What shapes her's actions, and is not in its files."""

_NORMALIZER_DEFAULTS = {"clipob": 10.0, "cliprew": 10.0, "gamma": 0.99, "epsilon": 1e-8}


def open_old_model(path: PathLike) -> "OldModel | None":
    """None for anything that is left to the reader of our own files."""
    file = Path(path).expanduser()
    refuse_tensorflow_checkpoint(file)
    return OldModel(Variables(read_arrays(file), str(file))) if is_joblib_file(file) else None


class OldModel:
    """`keywords` are those of `learn` that the arrays show without an env."""

    def __init__(self, variables: Variables) -> None:
        self._variables, self.path = variables, variables.path
        found = [name for name, (start, _) in _FAMILIES.items() if any(x.startswith(start) for x in variables.arrays)]
        if len(found) != 1:
            what = f"models of {' and '.join(found)} at once" if found else f"no model of {', '.join(_FAMILIES)}"
            raise UsageError(f"{self.path} holds {what}. Use a file that model.save wrote for one of those.")
        self.algorithm = found[0]
        self._networks = _FAMILIES[self.algorithm][1](variables, self.algorithm)
        self.keywords: dict[str, Any] = self._networks.keywords
        self.has_statistics = "ob_rms/mean" in variables or "ret_rms/mean" in variables

    def recipe(self, env_id: str, env_type: str) -> EnvRecipe:
        """The env as OpenAI Baselines' command made it, with as many frames of a game as the network takes."""
        torso = self._networks.torso
        frames = ((torso and torso.image_channels) or GAME_FRAMES) if env_type in ("atari", "retro") else 1
        return EnvRecipe(env_id, env_type, flatten_dict_observations=self.algorithm != "her", frame_stack=frames)

    def state(self, spec: EnvSpec, given: Mapping[str, Any]) -> State:
        """As `read_model` gives it, but without settings. `given` are the caller's keywords for the network."""
        state = self._networks.state(spec, given)
        if spec.recipe and spec.recipe.env_type == "retro" and is_image(spec.observation_space):
            self._say("was trained on Retro pixels that were divided by 255 twice, so its first layer is rescaled.")
            for name in state["weights"].keys() & {"policy_network.0", "value_network.0", "torso.0", "target_torso.0"}:
                state["weights"][name] /= 255
            state["optimizer"] = None
        env = self._env_state(spec) | {"scales_by_bounds": False}
        return {"algorithm": self.algorithm, "path": self.path, "env": env, **state}

    def tell_assumptions(self, assumed: Mapping[str, Any]) -> None:
        if assumed:
            settings = ", ".join(f"{name}={value}" for name, value in assumed.items())
            self._say(
                f"doesn't record all its settings, so it runs with {settings}. Set any that differed in training."
            )

    def _env_state(self, spec: EnvSpec) -> State:
        own = spec.normalizer
        raw_space = own._raw_space if own else spec.observation_space
        settings = settings_in(own._get_statistics()) if own else _NORMALIZER_DEFAULTS
        has = {"ob": "ob_rms/mean" in self._variables, "ret": "ret_rms/mean" in self._variables}
        if own and spec.normalizes_observations and not has["ob"]:
            # Only VecNormalize(use_tf=True) put them into the file, so scripts kept them in other ways.
            if own._observation_statistics()[0].count < 1:
                raise UsageError(
                    f"{self.path} holds no statistics of observations, and this env normalises them. Leave out "
                    "VecNormalize, or on the command line --normalize. If it was trained with them, set ob_rms first."
                )
            self._say("holds no statistics of observations, so those of the env's VecNormalize are used.")
            return spec.get_state() | {"masks_actions": False}

        normalizer, space = None, spec.observation_space
        if self.has_statistics:
            if has["ob"] and (not isinstance(raw_space, spaces.Box) or is_image(raw_space)):
                raise UsageError(
                    f"{self.path} has statistics for its observations, and VecNormalize leaves this env's "
                    f"{layout(raw_space)} as they are. Give the env a Box of floats."
                )
            normalizer = Normalizer(raw_space, **(settings | has))
            for scope, statistics in (("ob_rms", normalizer.ob_rms), ("ret_rms", normalizer.ret_rms)):
                if statistics is not None:
                    statistics.set_state(self._statistics(scope, np.shape(statistics.mean)))
            space = space if own else normalizer._normalized_space()
        is_last = spec._normalizer_is_last
        return EnvSpec(space, spec.action_space, spec.recipe, normalizer, is_last).get_state()

    def _statistics(self, scope: str, shape: tuple[int, ...]) -> State:
        names = names_in([scope], "mean", "std", "count")
        self._variables.check_shapes(names, [shape, shape, ()])
        mean, variance, count = (self._variables[name] for name in names)  # std is a misnomer
        if (variance < 0).any() or count <= 0:
            raise UsageError(f"{self.path} is damaged: the statistics {scope} are impossible. Use another copy.")
        return {"mean": mean, "var": variance, "count": count.item()}

    def _say(self, text: str) -> None:
        if launcher_rank() == 0:
            print(f"{self.path} {text}")
