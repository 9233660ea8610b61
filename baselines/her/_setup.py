"""What has to be settled before a run of HER can start: its env, and the parameters that depend on that."""

import contextlib
import functools
import json
import warnings
from pathlib import Path
from types import SimpleNamespace

from baselines import logger
from baselines._envs.entrance import as_vec_env, is_made_here
from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.atomic import write_text
from baselines._storage.run_folder import set_aside
from baselines._training.metadata import describe
from baselines._training.run import Run
from baselines.common.cmd_util import _current_id, make_env
from baselines.common.vec_env import DummyVecEnv
from baselines.her._goals import GoalEnv

_USUAL_HORIZON = 50
_PARAMS_FILE = "params.json"


def start_run(params: SimpleNamespace, cleanup: contextlib.ExitStack) -> tuple[Run, GoalEnv]:
    """Also fills in horizon, gamma, n_cycles and rollout_batch_size."""
    is_ours = is_made_here(params.env)
    if isinstance(params.env, str):
        make = functools.partial(make_env, _current_id(params.env), None, flatten_dict_observations=False)
        params.env = cleanup.enter_context(DummyVecEnv([make] * (params.rollout_batch_size or 1)))
    elif is_ours:
        params.env = cleanup.enter_context(as_vec_env(params.env))
    venv = params.env = as_vec_env(params.env)
    goal_env, communicator = GoalEnv(venv), Communicator()
    if params.rollout_batch_size not in (None, venv.num_envs):
        raise UsageError(
            f"rollout_batch_size is {params.rollout_batch_size}, and there are {venv.num_envs} envs. Leave it out, "
            "and choose the number of envs itself (--num_env)."
        )
    params.rollout_batch_size = venv.num_envs
    limit = max(communicator.gather(params.horizon or goal_env.step_limit() or 0))  # the ranks must agree on gamma
    params.horizon = limit or _USUAL_HORIZON
    if not limit and params.total_timesteps and communicator.is_root:
        advice = "Set horizon, and unless its episodes end by themselves, wrap it in TimeLimit."
        warnings.warn(f"The env has no step limit, so her assumes {_USUAL_HORIZON}. {advice}", stacklevel=4)
    if params.gamma is None:
        params.gamma = 1 - 1 / params.horizon
    if params.n_cycles is None:
        is_reach = getattr(getattr(venv, "spec", None), "id", "").startswith("FetchReach")
        params.n_cycles = communicator.broadcast(10 if is_reach else 50)

    run = Run("her", vars(params))
    run.seeds_env |= is_ours
    return cleanup.enter_context(run), goal_env


def write_params(params: SimpleNamespace, is_resumed: bool) -> None:
    file = Path(str(logger.get_dir())) / _PARAMS_FILE
    if file.exists() and not is_resumed:
        set_aside(file.parent, [file])
    values = {name: value for name, value in vars(params).items() if name not in ("env", "options")}
    write_text(file, json.dumps(describe(values), indent=2) + "\n")
