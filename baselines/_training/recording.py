"""Saving a model's episodes as demonstrations."""

import copy
import dataclasses
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import Count, Fraction, PathLike, Seed, checked
from baselines._demos import own_layout
from baselines._demos.demonstrations import Demonstrations, joined
from baselines._demos.episodes import recorded_episode
from baselines._demos.fitting import check_array_actions
from baselines._entrance.spec import EnvSpec
from baselines._envs.acting import Actor
from baselines._envs.exploration import uniform_among
from baselines._envs.games import Game
from baselines._envs.spaces import map_leaves, pick, readable
from baselines._errors import UsageError
from baselines._storage.atomic import check_writable_file
from baselines._training.evaluation import (
    MAX_EPISODE_STEPS,
    Evaluation,
    evaluation_env,
    play_episodes,
    with_env_masks,
    with_training_rewards,
)
from baselines.bench._monitors import episode_in
from baselines.common.vec_env import VecEnv, VecEnvWrapper
from baselines.common.vec_env._base import ONLY_RESET, Step, _reset


@checked
def record(
    model: Any,
    path: PathLike,
    env: Any = None,
    episodes: Count = 10,
    *,
    seed: Seed | None = None,
    deterministic: bool = True,
    random_actions: Fraction = 0.0,
    max_episode_steps: Count = MAX_EPISODE_STEPS,
) -> Evaluation:
    """Play episodes as `evaluate` does, write all their transitions to an .npz file, and return their scores.

    Args:
        model: From `learn()` or `baselines.load`.
        path: The file to write, at exactly this path.
        env: One env, in any form that `learn()` takes. By default the model's own.
        episodes: How many to play.
        seed: For the env, and for the actions if they are random.
        deterministic: Whether to take the likeliest action rather than sample.
        random_actions: The share of steps with a uniformly random action.
        max_episode_steps: An episode that lasts this long is ended with a warning, and counts as timed out.
    """
    check_output(path, "The file for the demonstrations")
    if Game.of(model.spec):
        raise UsageError("Demonstrations are of one agent, and this model is a team's. Use baselines evaluate or play.")
    check_array_actions(model.spec, "Recording")
    rng = np.random.default_rng(seed)
    with evaluation_env(model.spec, env) as venv:
        act = with_training_rewards(model.actor(None if deterministic else rng), model, venv)
        if random_actions:
            act = sometimes_random(act, model.spec, random_actions, rng)
        recorder, recipe = Recorder(venv), venv._recipe()
        scores = play_episodes(with_env_masks(act, model.spec, venv), recorder, episodes, seed, max_episode_steps)
    demos = recorder.demonstrations()
    if recipe is not None:
        demos = dataclasses.replace(demos, env_id=recipe.env_id, rewards=demos.rewards / (recipe.reward_scale or 1))
    own_layout.write(path, demos)
    return scores


def check_output(path: PathLike, option: str) -> None:
    check_writable_file(path, option)
    file = Path(path).expanduser()
    if file.is_file() and file.stat().st_size and not zipfile.is_zipfile(file):
        raise UsageError(f"{option} names {path}, which exists and is no .npz file. Name another, or delete it.")


def sometimes_random(act: Actor, spec: EnvSpec, share: float, rng: np.random.Generator) -> Actor:
    """For one env. A random action heeds the mask, if the model does."""
    space = copy.deepcopy(spec.action_space)  # a copy, whose generator is ours to seed
    space.seed(int(rng.integers(2**31)))

    def mixed(obs: Any, starts: Any, infos: Any) -> Any:
        actions = act(obs, starts, infos)
        if rng.random() >= share:
            return actions
        if not spec.masks_actions:
            return np.array([space.sample()])
        return spec.actions.to_env(uniform_among(space, spec.actions.allowed_in(infos)[0], rng))

    return mixed


class Recorder(VecEnvWrapper):
    """Keeps every step of a single env. A reset in mid-episode counts as a time-out."""

    def __init__(self, venv: VecEnv) -> None:
        if venv.num_envs != 1:
            raise UsageError(f"Episodes are recorded from one env, and this has {venv.num_envs}. Pass a single env.")
        super().__init__(venv, readable(venv.observation_space))
        self._episodes: list[Demonstrations] = []
        self._lives: list[Demonstrations] = []
        """Of the present episode. Most envs have only one."""
        self._observations: list[Any] = []
        self._actions: list[Any] = []
        self._rewards: list[float] = []

    def reset(self, seed: int | None = None) -> Any:
        obs = _reset(self.venv, seed)
        self._begin(obs, ends_terminal=False, ends_episode=True)
        return obs

    def step_async(self, actions: Any) -> None:
        self._actions.append(np.array(actions[0]))
        self.venv.step_async(actions)

    def step_wait(self) -> Step:
        obs, rewards, dones, infos = self.venv.step_wait()
        if dones[0] and ONLY_RESET in infos[0]:
            self._observations, self._actions = [pick(self.observation_space, obs, 0)], []
            return obs, rewards, dones, infos
        self._rewards.append(float(rewards[0]))
        if not dones[0]:
            self._observations.append(pick(self.observation_space, obs, 0))
        elif "terminal_observation" in infos[0]:
            last = infos[0]["terminal_observation"]
            self._observations.append(map_leaves(lambda _, part: part, self.observation_space, last))
            self._begin(
                obs,
                ends_terminal=not infos[0].get("TimeLimit.truncated"),
                ends_episode=episode_in(infos[0]) is not None,
            )
        else:
            raise UsageError("This vector env gives no terminal_observation to record. Pass the env itself.")
        return obs, rewards, dones, infos

    def demonstrations(self) -> Demonstrations:
        return joined(self._episodes, "The recording")

    def _begin(self, obs: Any, ends_terminal: bool, ends_episode: bool) -> None:
        if self._actions:
            name = f"Episode {len(self._episodes)} of the recording"
            self._lives.append(
                recorded_episode(name, self._observations, self._actions, self._rewards, None, ends_terminal)
            )
        if ends_episode and self._lives:
            whole, self._lives = joined(self._lives, "The recording"), []
            totals = {name: getattr(whole, name).sum(keepdims=True) for name in ("lengths", "returns")}
            self._episodes.append(dataclasses.replace(whole, **totals))
        self._observations, self._actions, self._rewards = [pick(self.observation_space, obs, 0)], [], []
