"""The tasks of the DeepMind Control Suite, under ids such as dm_control/cheetah-run-v0."""

import importlib.util
import re
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from baselines._arguments import Count, checked
from baselines._envs.dm_protocol import DmEnv
from baselines._envs.drawing import choose_dm_control_backend, draw_physics
from baselines._envs.frame_stack import StackedEnv
from baselines._errors import UsageError, import_extra, suggest

_PREFIX = "dm_control/"
_MISSPELT_PREFIX = re.compile(r"dm[-_]?c(ontrol)?[/_-]", re.IGNORECASE)
_BARE_TASK = re.compile(r"[a-z][a-z_CMU]+-[a-z]\w+")
_PIXELS = "-pixels"
_REPEATS, _CAMERAS = {"cartpole": 8, "finger": 2, "walker": 2}, {"quadruped": 2}
_NO_LIMIT = 1e10  # MuJoCo's bound for a control that has none


class SuiteEnv(DmEnv):
    """The keywords are those of `dm_control.suite.load`, and `render_kwargs` those of `physics.render`."""

    def __init__(
        self,
        domain_name: str,
        task_name: str,
        task_kwargs: dict[str, Any] | None = None,
        environment_kwargs: dict[str, Any] | None = None,
        visualize_reward: bool = False,
        render_mode: str | None = None,
        render_kwargs: dict[str, Any] | None = None,
    ) -> None:
        # lqr draws its springs when it is made, and every env of an id has to be the same task.
        options = {"random": 0, **(task_kwargs or {})}
        env = _suite(_PREFIX).load(domain_name, task_name, options, environment_kwargs, visualize_reward)
        if "random" not in (task_kwargs or {}):
            env.task.random.seed()
        super().__init__(env, render_mode, render_kwargs)
        spec = env.action_spec()
        if np.all(spec.maximum >= _NO_LIMIT):
            self.action_space = gymnasium.spaces.Box(-np.inf, np.inf, spec.shape, spec.dtype)


class SuitePixels(SuiteEnv):
    """A task seen only through a camera, with each action repeated. A step's reward is the sum over the repeats.

    Without a GPU, shadows and reflections take most of the time of a picture.
    """

    def __init__(
        self, domain_name: str, task_name: str, size: int, action_repeat: int, shadows: bool, **keywords: Any
    ) -> None:
        super().__init__(domain_name, task_name, **keywords)
        self._repeats = action_repeat
        self._camera: dict[str, Any] = {"height": size, "width": size}
        self._camera |= {"camera_id": self._render_kwargs.get("camera_id", _CAMERAS.get(domain_name, 0))}
        if not shadows:
            self._camera["render_flag_overrides"] = {"shadow": False, "reflection": False}
        self.observation_space = gymnasium.spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.metadata = {**self.metadata, "render_fps": max(1, round(self.metadata["render_fps"] / action_repeat))}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        info = super().reset(seed=seed)[1]
        return draw_physics(self.old_env.physics, self._camera), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._repeats):
            _, reward, terminated, truncated, info = super().step(action)
            total += reward
            if terminated or truncated:
                break
        return draw_physics(self.old_env.physics, self._camera), total, terminated, truncated, info

    def _observation(self, step: Any) -> None:
        """Only the last of the repeats is drawn."""


@checked
def make_from_pixels(
    domain_name: str,
    task_name: str,
    size: Count = 84,
    frames: Count = 3,
    action_repeat: Count | None = None,
    shadows: bool = False,
    **keywords: Any,
) -> gymnasium.Env:
    """By default as Yarats et al. (2021) set the tasks up, but for the shadows."""
    env = SuitePixels(domain_name, task_name, size, action_repeat or _REPEATS.get(domain_name, 4), shadows, **keywords)
    return StackedEnv(env, frames, last_axis=True) if frames > 1 else env


def is_from_pixels(env_id: str) -> bool:
    return env_id.endswith(f"{_PIXELS}-v0")


def is_suite_id(env_id: str) -> bool:
    return env_id.startswith(_PREFIX)


def register_suite(purpose: str) -> list[str]:
    """Returns the ids of the tasks from states. One that is registered already, as by Shimmy, stays as it is."""
    ids = []
    for domain, task in _suite(purpose).ALL_TASKS:
        ids.append(f"{_PREFIX}{domain}-{task}-v0")
        for env_id, make in ((ids[-1], "SuiteEnv"), (f"{_PREFIX}{domain}-{task}{_PIXELS}-v0", "make_from_pixels")):
            if env_id not in gymnasium.registry:
                gymnasium.register(env_id, f"{__name__}:{make}", kwargs={"domain_name": domain, "task_name": task})
    return ids


def misspelt_task(env_id: str) -> UsageError | None:
    """The error for an unknown id, if it was meant for the suite."""
    prefix = _MISSPELT_PREFIX.match(env_id)
    name = re.sub(r"-v\d+$", "", env_id[prefix.end() if prefix else 0 :])
    if not prefix and not (_BARE_TASK.fullmatch(name) and importlib.util.find_spec("dm_control")):
        return None
    tasks = [known.removeprefix(_PREFIX).removesuffix("-v0") for known in register_suite(env_id)]
    if not prefix and name not in tasks:
        return None
    domains = sorted({task.partition("-")[0] for task in tasks})
    in_domain = [f"{_PREFIX}{task}-v0" for task in tasks if task.partition("-")[0] == name.partition("-")[0]]
    otherwise = (
        f"Choose from: {', '.join(in_domain)}."
        if in_domain
        else f"Write {_PREFIX}DOMAIN-TASK-v0, with one of the domains {', '.join(domains)}."
    )
    # Names alone are compared, since the shared prefix would make any two ids look alike.
    advice = re.sub(r"^Did you mean (.*)\?", rf"Did you mean {_PREFIX}\1-v0?", suggest(name, tasks, otherwise))
    return UsageError(f"There is no env {env_id!r}. {advice}")


def _suite(purpose: str) -> ModuleType:
    import_extra("dm_control", "dm-control", purpose)
    choose_dm_control_backend()
    return import_extra("dm_control.suite", "dm-control", purpose)
