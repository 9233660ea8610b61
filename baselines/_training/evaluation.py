"""Scoring a policy on whole episodes."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from baselines._arguments import Count, Seed, checked
from baselines._entrance.adapting import as_vec_env, is_made_here
from baselines._entrance.foreign_normalizers import raw_observations, refuse_hidden_rewards
from baselines._entrance.masks import with_masks
from baselines._entrance.spec import EnvSpec, find_normalizer
from baselines._envs.acting import PREVIOUS_REWARD, Actor, takes_reward
from baselines._envs.games import RETURNS, Game
from baselines._envs.ids import family_of, typed_id
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe, recipe_of
from baselines._training.infos import InfoSums, is_success
from baselines.bench._monitors import episode_in, give_up_episode
from baselines.common.cmd_util import _current_id
from baselines.common.vec_env import VecEnv, VecNormalize
from baselines.common.vec_env._base import ONLY_RESET, _infos_of_observations, _reset

MAX_EPISODE_STEPS = 200_000


@dataclass(frozen=True)
class Evaluation:
    """One entry for each episode. `successes` is None unless the env has `is_success` or `success` in its infos.

    For a team, `returns` are means over the agents, and `agent_returns` has each one's: NaN where it took no part.
    """

    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray | None = None
    agent_returns: dict[str, np.ndarray] | None = None

    @property
    def agent_means(self) -> dict[str, float]:
        """Of those agents that took part."""
        played = {agent: x[~np.isnan(x)] for agent, x in (self.agent_returns or {}).items()}
        return {agent: float(returns.mean()) for agent, returns in played.items() if len(returns)}


@checked
def evaluate(
    model: Any,
    env: Any = None,
    episodes: Count = 10,
    *,
    seed: Seed | None = None,
    deterministic: bool = True,
    max_episode_steps: Count = MAX_EPISODE_STEPS,
) -> Evaluation:
    """Play episodes with `model.predict`. Nothing in the model changes.

    Args:
        model: From `learn()` or `baselines.load`.
        env: Any env or id that `learn()` takes. An id gets the wrappers that the model was trained with. By
            default the model's own env.
        episodes: How many to play. The envs of a vector env get equal shares, which keeps short episodes
            from counting more often.
        seed: For the env, and for the policy if it samples.
        deterministic: Whether to take the likeliest action rather than sample.
        max_episode_steps: An episode that lasts this long is ended with a warning.
    """
    with evaluation_env(model.spec, typed_id(env) if isinstance(env, str) else env) as venv:
        return play_episodes(actor_for(model, venv, seed, deterministic), venv, episodes, seed, max_episode_steps)


def actor_for(model: Any, env: Any, seed: int | None, deterministic: bool = True) -> Actor:
    """A team may have members that draw their actions in any case."""
    rng = None if deterministic else np.random.default_rng(seed)
    if Game.of(model.spec):
        return model.actor(rng, seed)
    return with_env_masks(with_training_rewards(model.actor(rng), model, env), model.spec, env)


@contextlib.contextmanager
def evaluation_env(spec: EnvSpec, env: Any) -> Iterator[VecEnv]:
    """`env` as a monitored `VecEnv` of raw observations that fits the model. One that is made here is closed."""
    is_ours = env is None or is_made_here(env)
    if env is None or isinstance(env, str):
        env = env_for_model(spec, env)
    elif isinstance(env, VecNormalize):
        env = env.venv
    venv = as_vec_env(env)
    if find_normalizer(venv) is not None:
        raise UsageError("The model normalises by its own statistics. Evaluate on an env without VecNormalize.")
    try:
        spec.check_can_play(venv)
        with raw_observations(venv) if spec.replaces_normalizer else contextlib.nullcontext(venv) as raw:
            yield raw
    finally:
        if is_ours:
            venv.close()


def env_for_model(spec: EnvSpec, env_id: str | None, render_mode: str | None = None) -> gymnasium.Env:
    """The model's own env, or another with the wrappers that the model was trained with."""
    if env_id is None:
        return spec.make_env(render_mode)
    env_id, trained_on = _current_id(env_id), spec.recipe
    flatten = False if trained_on is None else trained_on.flatten_dict_observations
    recipe = trained_on and trained_on.adapted_to(env_id)
    other = EnvRecipe(env_id, family_of(env_id), flatten_dict_observations=flatten)
    env = spec.build_env(recipe or other.wrapped_like(trained_on or spec.wrapping), render_mode)
    spec.check_can_play(env)
    return env


def with_env_masks(act: Actor, spec: EnvSpec, env: Any) -> Actor:
    """`act`, with the masks from wherever `env` has them."""
    if not spec.masks_actions:
        return act
    return lambda obs, starts, infos: act(obs, starts, with_masks(spec, env, obs, infos))


def with_training_rewards(act: Actor, model: Any, env: Any) -> Actor:
    """`act`, which gets previous rewards at the reward_scale of its training, whichever `env` has."""
    if not takes_reward(getattr(model, "policy", None)):
        return act
    if isinstance(env, VecEnv):
        refuse_hidden_rewards(env)
    recipes = model.spec.recipe, env._recipe() if isinstance(env, VecEnv) else recipe_of(env)
    trained, present = (recipe.reward_scale if recipe else 1 for recipe in recipes)

    def rescaled(obs: Any, starts: Any, infos: Any) -> Any:
        rewards = [info.get(PREVIOUS_REWARD, 0) * trained / (present or 1) for info in infos]
        return act(obs, starts, with_rewards(infos, rewards))

    return act if trained == present else rescaled


def with_rewards(infos: Any, rewards: Any) -> list[dict[str, Any]]:
    """The infos for an `Actor`."""
    return [{**info, PREVIOUS_REWARD: reward} for info, reward in zip(infos, rewards, strict=True)]


def for_each_monitored_env(venv: VecEnv, function: Callable[[Any], None]) -> None:
    if venv.unwrapped._monitor_files():
        venv.unwrapped._apply(function, list(range(venv.num_envs)))


def viewer(venv: VecEnv) -> Callable[[], Any]:
    """A function that shows the envs, even if they were made from an id and so have no render mode."""
    for_each_monitored_env(venv, _let_draw)
    return venv.render


def _let_draw(env: Any) -> None:
    if env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
        env.unwrapped.render_mode = "rgb_array"  # Gymnasium's envs read it at each drawing


def play_episodes(
    act: Actor, venv: VecEnv, episodes: int, seed: int | None, max_episode_steps: int, sums: InfoSums | None = None
) -> Evaluation:
    """`sums` gets the infos of the episodes that count."""
    owed = np.bincount(np.arange(episodes) % venv.num_envs, minlength=venv.num_envs)
    finished: list[tuple[float, int, Any, Any]] = []
    returns, lengths = np.zeros(venv.num_envs), np.zeros(venv.num_envs, int)
    for_each_monitored_env(venv, give_up_episode)
    obs, dones, infos = _reset(venv, seed), np.ones(venv.num_envs, bool), venv.reset_infos
    rewards = np.zeros(venv.num_envs)
    while len(finished) < episodes:
        shown = with_rewards(_infos_of_observations(venv, dones, infos), rewards)
        obs, rewards, dones, infos = venv.step(act(obs, dones, shown))
        returns += rewards
        lengths += 1
        if sums is not None:
            for index in np.flatnonzero(owed):
                sums.add(infos[index])
        for index in np.flatnonzero(dones):
            episode = episode_in(infos[index])  # absent where only a life has ended
            if episode is not None and owed[index]:
                finished.append((episode["r"], episode["l"], is_success(infos[index]), infos[index].get(RETURNS)))
                owed[index] -= 1
            if episode is not None or ONLY_RESET in infos[index]:
                returns[index], lengths[index] = 0, 0
        if lengths.max() >= max_episode_steps:
            for index in np.flatnonzero((lengths >= max_episode_steps) & (owed > 0)):
                warnings.warn(f"An episode was ended after {max_episode_steps} steps.", stacklevel=2)
                finished.append((returns[index], lengths[index], is_success(infos[index]), None))
                owed[index] -= 1
            for_each_monitored_env(venv, give_up_episode)
            obs, dones, returns[:], lengths[:] = venv.reset(), np.ones(venv.num_envs, bool), 0, 0
    scores, steps, successes, of_agents = zip(*finished, strict=True)
    has_success = any(success is not None for success in successes)
    game = Game.of(venv)
    by_agent = {x: np.array([(own or {}).get(x, np.nan) for own in of_agents]) for x in game.agents} if game else None
    return Evaluation(
        np.array(scores, float), np.array(steps), np.array(successes, bool) if has_success else None, by_agent
    )
