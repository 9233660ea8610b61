"""The envs of a learner's actors, as one vector env."""

import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines._actors.links import Link, ask_each
from baselines._envs.spaces import layout, map_leaves
from baselines._errors import UsageError
from baselines._mpi.launcher import launcher_rank
from baselines._recipe import EnvRecipe
from baselines._storage.state_file import State
from baselines.common.cmd_util import _SEEDS_PER_RANK
from baselines.common.vec_env._base import Indices, Step, VecEnv
from baselines.common.vec_env._episode_record import Outcome
from baselines.common.vec_env.subproc_vec_env import _joined


class EnvFacts(NamedTuple):
    """What a learner has to know of an actor's vector env."""

    num_envs: int
    observation_space: Any
    action_space: Any
    resets_late: bool
    env_id: str | None
    recipe: EnvRecipe | None
    wrapping: EnvRecipe | None
    family: str

    @classmethod
    def of(cls, env: VecEnv, family: str) -> "EnvFacts":
        form = env.num_envs, env.observation_space, env.action_space, env._resets_late
        env_id = getattr(getattr(env, "spec", None), "id", None)
        return cls(*form, env_id, env._recipe(), vars(env).get("_wrapping"), family)


class ActorEnvs(VecEnv):
    """`links` lead to `Worker`s. Whatever is asked of their envs happens after the steps that they still owe."""

    def __init__(self, links: Sequence[Link], facts: Sequence[EnvFacts]) -> None:
        first = self.facts = facts[0]
        if len({(x.num_envs, layout(x.observation_space), layout(x.action_space), x.resets_late) for x in facts}) > 1:
            raise UsageError("The actors' envs differ in their spaces or their number. Give all actors the same kind.")
        super().__init__(first.num_envs * len(links), first.observation_space, first.action_space)
        self.links, self._resets_late, self.spec = links, first.resets_late, types.SimpleNamespace(id=first.env_id)
        self.shares = [slice(start, start + first.num_envs) for start in range(0, self.num_envs, first.num_envs)]
        if first.wrapping is not None:
            self._wrapping = first.wrapping

    def reset(self, seed: int | None = None) -> Any:
        """Each actor has the seeds of its own rank."""
        of_job = None if seed is None else seed - _SEEDS_PER_RANK * launcher_rank()
        obs, infos = zip(*ask_each(self.links, "reset", [(of_job,)] * len(self.links)), strict=True)
        self.reset_infos[:] = [info for of_actor in infos for info in of_actor]
        return _joined(self.observation_space, obs)

    def step_async(self, actions: Any) -> None:
        pairs = zip(self.links, self.shares, strict=True)
        self._steps = [link.ask("step", self._share_of(actions, share)) for link, share in pairs]

    def step_wait(self) -> Step:
        obs, rewards, dones, infos, reset_infos = zip(*(step() for step in self._steps), strict=True)
        for share, of_actor in zip(self.shares, reset_infos, strict=True):
            if of_actor is not None:
                self.reset_infos[share] = of_actor
        infos_of_all = [info for of_actor in infos for info in of_actor]
        return _joined(self.observation_space, obs), np.concatenate(rewards), np.concatenate(dones), infos_of_all

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return self._for_envs(indices, "get_attr", attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self._for_envs(indices, "set_attr", attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        return self._for_envs(indices, "env_method", method_name, *args, **kwargs)

    def _apply(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        return self._for_envs(indices, "_apply", function)

    def _change(self, function: Callable[[Any], Any], indices: list[int]) -> list[Any]:
        return self._for_envs(indices, "_change", function)

    def _for_envs(self, indices: Indices, method: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        places = [divmod(index, self.facts.num_envs) for index in self._chosen(indices)]
        owners = sorted({owner for owner, _ in places})
        calls = [(method, args, kwargs | {"indices": [row for of, row in places if of == owner]}) for owner in owners]
        answers = dict(zip(owners, ask_each([self.links[owner] for owner in owners], "call", calls), strict=True))
        for error in (answer for answer in answers.values() if isinstance(answer, Exception)):
            raise error
        results = {owner: iter(answer or ()) for owner, answer in answers.items()}
        return [next(results[owner], None) for owner, _ in places]

    def _share_of(self, actions: Any, share: slice) -> Any:
        if isinstance(actions, tuple | dict):
            return map_leaves(lambda _, part: part[share], self.action_space, actions)
        return actions[share]

    def _recipe(self) -> EnvRecipe | None:
        return self.facts.recipe

    def _get_env_states(self) -> list[State]:
        """One for each actor."""
        return ask_each(self.links, "get_env_state")

    def _set_env_states(self, states: list[State]) -> Outcome:
        return sum(ask_each(self.links, "set_env_state", [(state,) for state in states]), Outcome())
