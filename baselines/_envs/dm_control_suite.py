"""The tasks of the DeepMind Control Suite, under ids such as dm_control/cheetah-run-v0."""

import importlib.util
import re
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from baselines._envs.dm_protocol import DmEnv
from baselines._envs.drawing import choose_dm_control_backend
from baselines._errors import UsageError, import_extra, suggest

_PREFIX = "dm_control/"
_MISSPELT_PREFIX = re.compile(r"dm[-_]?c(ontrol)?[/_-]", re.IGNORECASE)
_BARE_TASK = re.compile(r"[a-z][a-z_CMU]+-[a-z]\w+")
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


def is_suite_id(env_id: str) -> bool:
    return env_id.startswith(_PREFIX)


def register_suite(purpose: str) -> list[str]:
    """Returns the tasks' ids. One that is registered already, as by Shimmy, stays as it is."""
    ids = []
    for domain, task in _suite(purpose).ALL_TASKS:
        ids.append(f"{_PREFIX}{domain}-{task}-v0")
        if ids[-1] not in gymnasium.registry:
            gymnasium.register(ids[-1], f"{__name__}:SuiteEnv", kwargs={"domain_name": domain, "task_name": task})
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
