"""A goal env's three kinds of observation, its step limit, and its verdict on any goal.

Env workers import this to compute rewards, so it needs no TensorFlow.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from baselines._entrance.spec import find_normalizer
from baselines._envs.coding import ObservationEncoder
from baselines._envs.spaces import is_image, layout, leaves
from baselines._errors import NonFiniteError, UsageError
from baselines._replay.infos import Infos, row_of
from baselines.common.vec_env import VecEnv, _attributes

KEYS = ("observation", "achieved_goal", "desired_goal")
_CHECKED_ROWS = 8


def goal_space_in(space: spaces.Dict) -> Any:
    achieved, desired = space["achieved_goal"], space["desired_goal"]
    are_arrays = all(isinstance(goal, spaces.Box | spaces.MultiBinary) for goal in (achieved, desired))
    if not are_arrays or achieved.shape != desired.shape:
        raise UsageError(
            f"achieved_goal and desired_goal have to be Box or MultiBinary spaces of one shape, and they are "
            f"{layout(achieved)} and {layout(desired)}. Wrap the env so that they are."
        )
    return achieved


class GoalLayout:
    """Where the three parts are in an encoded observation. Any further keys of the Dict are not used."""

    def __init__(self, space: Space) -> None:
        if not (isinstance(space, spaces.Dict) and set(KEYS) <= set(space.keys())):
            raise UsageError(
                f"This algorithm needs a goal env, whose observations are a Dict of {', '.join(KEYS)}, and this env "
                f"has {layout(space)}. Don't flatten it (flatten_dict_observations=False), or use ddpg, td3 or sac."
            )
        goal_space_in(space)
        parts = [(key, leaf) for key, part in space.items() for (leaf,) in leaves(part)]
        parts.sort(key=lambda part: not is_image(part[1]))  # as `ObservationEncoder` does
        owners = np.repeat([key for key, _ in parts], [spaces.flatdim(leaf) for _, leaf in parts])
        self._encoders = [ObservationEncoder(space[key]) for key in KEYS]
        self.columns = [np.flatnonzero(owners == key) for key in KEYS]
        self.observation_size, self.goal_size, _ = map(len, self.columns)
        self.images = [leaf.shape for key, leaf in parts if key == "observation" and is_image(leaf)]

    def split(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Copies of the observations, the achieved goals and the desired goals."""
        return [inputs.take(columns, axis=-1) for columns in self.columns]

    def encode(self, *parts: Any) -> list[np.ndarray]:
        """The same rows, from those three as the env gives them."""
        encoded = [encoder.encode(part) for encoder, part in zip(self._encoders, parts, strict=True)]
        return [part.reshape(len(part), -1).astype(np.float32) for part in encoded]


class GoalJudge:
    """The judge of goals, which asks the first env of `venv`, wherever that lives. Goals are flat rows."""

    def __init__(self, venv: VecEnv, goal_space: Any, other_fix: str) -> None:
        self._venv, self._goal_space = venv.unwrapped, goal_space
        if not self._has("compute_reward"):
            raise UsageError(
                "Other goals are judged by the env's compute_reward(achieved_goal, desired_goal, info), and this "
                f"env has none. Add that method, or {other_fix}."
            )
        self.judges_termination = self._has("compute_terminated", np.zeros(goal_space.shape, goal_space.dtype))
        recipe = self._venv._recipe()
        self._reward_scale = recipe.reward_scale if recipe else 1

    def rewards(self, achieved: np.ndarray, desired: np.ndarray, infos: Infos) -> np.ndarray:
        """What compute_reward gives for each row, times the env's reward_scale."""
        rewards = self._reward_scale * self._ask("compute_reward", achieved, desired, infos)
        for row in np.flatnonzero(~np.isfinite(rewards))[:1]:
            raise NonFiniteError(
                f"compute_reward gave {rewards[row]} for the achieved goal {achieved[row]} and the goal "
                f"{desired[row]}. Check the env."
            )
        return rewards

    def terminations(self, achieved: np.ndarray, desired: np.ndarray, infos: Infos) -> np.ndarray:
        """What compute_terminated gives for each row, if it `judges_termination`."""
        return self._ask("compute_terminated", achieved, desired, infos) != 0

    def _has(self, name: str, goal: np.ndarray | None = None) -> bool:
        """With a `goal`, the method is also tried."""
        if self._gives_access:
            return self._venv._apply(functools.partial(_has_method, name, goal), [0])[0]
        try:
            return _is_defined(self._venv.get_attr(name)[0], goal)
        except (AttributeError, NotImplementedError):
            return False

    def _ask(self, name: str, achieved: np.ndarray, desired: np.ndarray, infos: Infos) -> np.ndarray:
        space = self._goal_space
        achieved, desired = (goal.reshape(-1, *space.shape).astype(space.dtype) for goal in (achieved, desired))
        if self._gives_access:
            return self._venv._apply(functools.partial(_ask_env, name, achieved, desired, infos), [0])[0]
        return _for_each_form(
            name, lambda *arguments: self._venv.env_method(name, *arguments)[0], achieved, desired, infos
        )

    @functools.cached_property
    def _gives_access(self) -> bool:
        try:
            return bool(self._venv._apply(id, [0]))
        except NotImplementedError:
            return False


class GoalEnv(GoalJudge):
    """A judge and the `layout`, for an env that gives its Dict as it is."""

    def __init__(self, venv: VecEnv) -> None:
        self.layout = GoalLayout(venv.observation_space)
        if find_normalizer(venv) is not None:
            raise UsageError(
                "compute_reward needs the goals as the env gave them. Leave out VecNormalize, or on the command "
                "line --normalize."
            )
        super().__init__(venv, venv.observation_space["achieved_goal"], "use ddpg, td3 or sac")


def _has_method(name: str, goal: np.ndarray | None, env: Any) -> bool:
    try:
        return _is_defined(_attributes.read(name, env), goal)
    except AttributeError:
        return False


def _is_defined(method: Any, goal: np.ndarray | None) -> bool:
    """A base class, such as gymnasium-robotics' GoalEnv, may declare methods that a subclass leaves undefined."""
    if method is None or getattr(method, "__isabstractmethod__", False):
        return False
    if goal is None:
        return True
    try:
        with np.errstate(all="ignore"):
            method(goal, goal, {})
    except Exception as error:  # any other comes from the made-up arguments, or comes up again
        return not isinstance(error, NotImplementedError)
    return True


def _ask_env(name: str, achieved: np.ndarray, desired: np.ndarray, infos: Infos, env: Any) -> np.ndarray:
    return _for_each_form(name, _attributes.read(name, env), achieved, desired, infos)


def _for_each_form(
    name: str, method: Callable[..., Any], achieved: np.ndarray, desired: np.ndarray, infos: Infos
) -> np.ndarray:
    answers = np.empty(len(achieved), np.float32)
    for rows, of_one_form in infos:
        answers[rows] = for_each_row(name, method, achieved[rows], desired[rows], of_one_form)
    return answers


def for_each_row(
    name: str, method: Callable[..., Any], achieved: np.ndarray, desired: np.ndarray, infos: dict[Any, Any]
) -> np.ndarray:
    """One call if `method` takes batches, and otherwise one for each row.

    A method that was written for one goal may accept a batch and give nonsense, so some rows are asked again.
    """

    def one_by_one(rows: slice) -> np.ndarray:
        try:
            answers = [method(achieved[row], desired[row], row_of(infos, row)) for row in range(len(achieved))[rows]]
        except TypeError as error:
            if "positional argument" not in str(error):
                raise
            raise UsageError(f"{name} has to take achieved_goal, desired_goal and info: {error}") from error
        if np.size(answers[0]) != 1 or answers[0] is None:
            raise UsageError(f"{name} gave {answers[0]!r} for one goal. Let it return one number.")
        return np.array(answers, np.float32).reshape(-1)

    try:
        together = np.asarray(method(achieved, desired, dict(infos)), np.float32).reshape(len(achieved))
    except Exception:  # a true fault comes up again below
        together = None
    if together is not None:
        rows = slice(None, None, max(len(achieved) // _CHECKED_ROWS, 1))
        try:
            if np.allclose(one_by_one(rows), together[rows], atol=1e-5):
                return together
        except (ValueError, LookupError, TypeError):  # it takes nothing but batches
            return together
    try:
        return one_by_one(slice(None))
    except NotImplementedError as error:
        raise UsageError(f"Other goals are judged by the env's {name}, which is not implemented. Write it.") from error
    except KeyError as error:
        raise UsageError(
            f"{name} asked for the key {error}, and that step's infos hold {', '.join(map(str, infos)) or 'nothing'}. "
            "Only text, numbers, small arrays and containers of those are kept. Give it as one of them, in "
            "demonstrations too, or read it with info.get."
        ) from error
