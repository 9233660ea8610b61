"""Train a policy with GAIL, evaluate one, or save its episodes."""

import argparse
import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from baselines._arguments import Count, PathLike, Positive, checked
from baselines._demos import baselines_layout
from baselines._envs.entrance import as_vec_env
from baselines._errors import UsageError
from baselines._flag_values import typed
from baselines._mpi.launcher import launcher_rank
from baselines._training.evaluation import evaluation_env, play_episodes
from baselines._training.options import RunOptions
from baselines._training.recording import Recorder
from baselines.common.cmd_util import _current_id
from baselines.common.misc_util import boolean_flag
from baselines.gail import _script
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset
from baselines.gail.trpo_mpi import _train_and_save
from baselines.ppo1._script import reporting_errors

__all__ = ["argsparser", "main", "runner"]


@checked
def runner(
    env: Any,
    policy_func: Callable[..., Any],
    load_model_path: PathLike,
    timesteps_per_batch: Count,
    number_trajs: Count,
    stochastic_policy: bool,
    save: bool = False,
    reuse: bool = False,
    *,
    seed: int | None = None,
) -> tuple[float, float]:
    """Load a saved model into a new policy, play episodes, and return their mean length and mean return.

    Args:
        env: One env, or an id.
        policy_func: Makes an MlpPolicy from (name, ob_space, ac_space), and takes the keyword reuse if that is set.
        load_model_path: A model of gail or bc.
        timesteps_per_batch: An episode that lasts this long is ended.
        number_trajs: How many episodes to play.
        stochastic_policy: Whether to sample the actions.
        save: Whether to write the episodes to <model's name>.<env id>.npz, as obs, acs, lens and rets.
        reuse: For policy_func.
        seed: For the env and the sampling.
    """
    with contextlib.ExitStack() as cleanup:
        venv = as_vec_env(env)
        if isinstance(env, str):
            cleanup.callback(venv.close)
        policy = policy_func("pi", venv.observation_space, venv.action_space, **({"reuse": True} if reuse else {}))
        policy.load(load_model_path)
        venv = cleanup.enter_context(evaluation_env(policy._interface, venv))
        act = policy._actor(np.random.default_rng(seed) if stochastic_policy else None)
        player = Recorder(venv) if save else venv
        scores = play_episodes(act, player, number_trajs, seed, timesteps_per_batch)
    if isinstance(player, Recorder):
        env_id = getattr(getattr(venv, "spec", None), "id", "env").replace("/", "_")
        path = f"{Path(load_model_path).name}.{env_id}.npz"
        baselines_layout.write(path, player.demonstrations())
        print(f"Episodes: {path}")
    return float(scores.lengths.mean()), float(scores.returns.mean())


def argsparser(args: Sequence[str] | None = None) -> argparse.Namespace:
    return _parser().parse_args(args)


def main(args: Sequence[str] | argparse.Namespace | None = None) -> None:
    """`args` are the flags, or what `argsparser` made of them."""
    flags = args if isinstance(args, argparse.Namespace) else argsparser(args)
    with reporting_errors(_parser()):
        flags.env_id = _current_id(flags.env_id)
        path = _train(flags) if flags.task == "train" else flags.load_model_path
        if path is None:
            raise UsageError(f"--task={flags.task} needs a model. Give --load_model_path.")
        _report(flags, path, flags.save_sample or flags.task == "sample")


def _train(flags: argparse.Namespace) -> str:
    task = _script.gail_task(flags)
    path = os.path.join(flags.checkpoint_dir, task, task)
    _train_and_save(
        None if launcher_rank() else path,
        flags.save_per_iter,
        RunOptions(log_path=os.path.join(flags.log_dir, task), resume=flags.resume),
        env=flags.env_id,
        total_timesteps=flags.num_timesteps,
        expert_path=Mujoco_Dset(flags.expert_path, traj_limitation=flags.traj_limitation)._demonstrations,
        seed=flags.seed,
        pretrain_steps=flags.BC_max_iter if flags.pretrained else 0,
        g_step=flags.g_step,
        d_step=flags.d_step,
        generator=flags.algo,
        max_kl=flags.max_kl,
        ent_coef=flags.policy_entcoeff,
        adversary_hidden_size=flags.adversary_hidden_size,
        adversary_entcoeff=flags.adversary_entcoeff,
        policy_fn=_script.policy_function(flags.policy_hidden_size),
        load_path=flags.load_model_path,
    )
    return path


def _report(flags: argparse.Namespace, path: str, saves_episodes: bool) -> None:
    if launcher_rank() == 0:
        length, score = runner(
            flags.env_id,
            _script.policy_function(flags.policy_hidden_size),
            path,
            _script.LONGEST_EPISODE,
            _script.EVALUATION_EPISODES,
            flags.stochastic_policy,
            saves_episodes,
            seed=flags.seed,
        )
        print(f"Model: {path}\nAverage length: {length:.6g}\nAverage return: {score:.6g}")


def _parser() -> argparse.ArgumentParser:
    parser = _script.training_parser(__doc__, cloning_steps=10_000)
    add = parser.add_argument
    add("--task", choices=["train", "evaluate", "sample"], default="train", help="sample saves the episodes too.")
    add("--load_model_path", metavar="FILE", help="The model to evaluate or sample, or to start training from.")
    add("--algo", choices=["trpo", "ppo"], default="trpo", help="What improves the policy. Default: trpo.")
    boolean_flag(parser, "pretrained", help="Whether to clone the demonstrations first.")
    for name, kind, default, meaning in (
        ("g_step", Count, 3, "Policy steps in an update."),
        ("d_step", Count, 1, "The discriminator's steps in an update."),
        ("adversary_hidden_size", Count, 100, "Units in each of its layers."),
        ("max_kl", Positive, 0.01, "The KL divergence of a TRPO step."),
        ("policy_entcoeff", float, 0, "Weight of the policy's entropy bonus."),
        ("adversary_entcoeff", float, 1e-3, "Weight of the discriminator's."),
        ("save_per_iter", Count, 100, "Updates between saves of the model."),
        ("num_timesteps", Count, 5_000_000, "Env steps over all ranks."),
    ):
        add(f"--{name}", type=typed(kind), default=default, metavar="X", help=f"{meaning} Default: %(default)s.")
    return parser


if __name__ == "__main__":
    main()
