"""What an actor does for its learner: it keeps envs, and steps them by the learner's actions or by its own policy."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from baselines._actors.envs import EnvFacts
from baselines._entrance.adapting import is_made_here
from baselines._entrance.foreign_normalizers import survey
from baselines._entrance.spec import find_normalizer
from baselines._envs.global_random import get_global_random_state, set_global_random_state
from baselines._envs.normalizer import settings_in
from baselines._errors import UsageError
from baselines._mpi.launcher import launcher_rank
from baselines._storage.state_file import State
from baselines._training import env_making
from baselines._training.env_keeper import EnvKeeper
from baselines._training.infos import storable_part
from baselines.common.cmd_util import _SEEDS_PER_RANK
from baselines.common.misc_util import set_global_seeds
from baselines.common.vec_env import VecEnv, VecNormalize
from baselines.common.vec_env._episode_record import Outcome
from baselines.common.vec_env._shipping import with_registry


class Reporter:
    """Turns each round of a collector into a report: plain values, which can be sent, queued and saved."""

    def __init__(self, collector: Any, gives_infos: bool, notes_steps: bool) -> None:
        self.collector, collector.gives_infos = collector, gives_infos
        self._steps: list[Any] = []
        if notes_steps:
            collector._show_steps_to(self._note_step)

    def collect(self, settings: Mapping[str, Any]) -> State:
        experience = self.collector.pack(self.collector.collect(**settings))
        episodes = [list(x._replace(info=storable_part(x.info))) for x in self.collector.take_episodes()]
        steps, self._steps = self._steps, []
        return {"experience": experience, "episodes": episodes, "steps": steps}

    def _note_step(self, dones: Any, infos: Any) -> None:
        self._steps.append([np.asarray(dones).tolist(), list(map(storable_part, infos))])


class Worker:
    """`given` are the keywords that this rank's own call of `learn` had. `check` raises once the run is over."""

    def __init__(self, algorithm: Any, given: Mapping[str, Any], check: Callable[[], None]) -> None:
        self._algorithm, self._given, self._check = algorithm, given, check
        self._cleanup = contextlib.ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    def make_env(self, registry: dict[str, bytes], seed: int, make: Callable[[], VecEnv], family: str) -> EnvFacts:
        self.close()
        env = self._cleanup.enter_context(with_registry([make], registry)[0]())
        env._insist_on_shapes()
        set_global_seeds(seed)  # making the envs may have drawn numbers
        return self.use_env(env, family)

    def make_own_env(self, seed: int, asked: Mapping[str, Any], *arguments: Any) -> EnvFacts:
        """From this rank's env or function. `arguments` are the last of `env_from_object`."""
        self.close()
        set_global_seeds(seed)
        own = {name: self._given.get(name) for name in ("env", "wrappers")}
        env, family = env_making.env_from_object({**asked, **own}, self._algorithm, *arguments)
        if is_made_here(own["env"]):
            self._cleanup.callback(env.close)
        inner = survey(env)
        if find_normalizer(env) or inner.observations or inner.returns:
            raise UsageError(
                "The env has a normaliser, but actors share their learner's. Leave it out, and set normalize=True."
            )
        set_global_seeds(seed)
        return self.use_env(env, family)

    def use_env(self, env: VecEnv, family: str) -> EnvFacts:
        self._env, self._keeper = env, EnvKeeper(env)
        return EnvFacts.of(env, family)

    def reset(self, seed: int | None) -> tuple[Any, Any]:
        self._first_obs = self._keeper.start(None if seed is None else seed + _SEEDS_PER_RANK * launcher_rank())
        return self._first_obs, list(self._env.reset_infos)

    def step(self, actions: Any) -> tuple[Any, ...]:
        obs, rewards, dones, infos = self._env.step(actions)
        return obs, rewards, dones, infos, self._env.reset_infos if np.any(dones) else None

    def call(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """An error is an answer here, since callers probe for attributes."""
        try:
            return getattr(self._env.unwrapped if method[0] == "_" else self._env, method)(*args, **kwargs)
        except Exception as error:
            return error

    def get_env_state(self) -> State:
        return self._keeper.get_state() | {"global_random": get_global_random_state()}

    def set_env_state(self, state: State) -> Outcome:
        outcome = self._keeper.set_state(state)
        set_global_random_state(state["global_random"])
        return outcome

    def hire(
        self,
        make_model: Callable[[], Any],
        make: Callable[..., Any],
        statistics: Any,
        gives_infos: bool,
        notes_steps: bool,
    ) -> None:
        """Become an actor with a model and a collector of its own."""
        from baselines._tensor.weight_vector import WeightVector

        self._policy, self._rng = make_model().policy, np.random.default_rng(0)
        self._weights = WeightVector(self._policy)
        self._normalizer = statistics and VecNormalize(self._env, **settings_in(statistics))
        self._collector = make(self._normalizer or self._env, self._policy, rng=self._rng)
        self._collector._show_steps_to(lambda *_: self._check())
        self._reporter = Reporter(self._collector, gives_infos, notes_steps)

    def begin(self, seed: list[int], statistics: Any) -> None:
        """After a reset, whose observations `statistics` have taken in."""
        self._rng.bit_generator.state = np.random.PCG64([*seed, launcher_rank(), 1]).state
        obs = self._first_obs
        if self._normalizer:
            self._normalizer._set_statistics(statistics)
            obs = self._normalizer._begin(obs)
        self._collector.begin(obs)

    def adopt(self, weights: np.ndarray, statistics: Any, updates_statistics: bool) -> None:
        self._weights.write(weights)
        self._policy.refresh()
        if self._normalizer:
            self._normalizer._set_statistics(statistics)
            self._normalizer.training = updates_statistics

    def collect(self, settings: Mapping[str, Any]) -> State:
        if not self._normalizer:
            return self._reporter.collect(settings)
        before, report = self._normalizer._get_statistics(), self._reporter.collect(settings)
        return report | {"statistics": [before, self._normalizer._get_statistics()]}

    def get_state(self) -> State:
        normalizer = self._normalizer and self._normalizer.get_state()
        return {
            "collector": self._collector.get_state(),
            "rng": self._rng.bit_generator.state,
            "normalizer": normalizer,
        }

    def set_state(self, state: State) -> None:
        if self._normalizer:
            self._normalizer.set_state(state["normalizer"])
        self._collector.set_state(state["collector"])
        self._rng.bit_generator.state = state["rng"]
