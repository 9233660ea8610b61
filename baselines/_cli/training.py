"""From a plan to its env and its trained model."""

import argparse
import dataclasses
import os
import secrets
from pathlib import Path
from typing import Any

from baselines import logger
from baselines._algorithms import algorithm_module
from baselines._arguments import options_of
from baselines._cli import options
from baselines._cli.plan import Plan, learn_preset, read_start_model, settled_by
from baselines._envs.ids import needs_own_process
from baselines._envs.images import cnn_options_for, network_for
from baselines._envs.spec import EnvSpec
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import launcher_rank, launcher_size
from baselines._storage.metadata_file import recorded_flags
from baselines._storage.run_folder import has_checkpoint
from baselines._sweep.processes import NO_WORKERS
from baselines._training.options import Command, CommandOptions
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecEnv, VecFrameStack, VecNormalize
from baselines.common.vec_env.vec_video_recorder import VecVideoRecorder

_EPSILON = 1e-20  # VecNormalize's own would outweigh the variance of anything under 1e-4


def make_training_env(plan: Plan, args: argparse.Namespace, seed: int | None) -> VecEnv:
    """All but the normaliser, whose settings follow from those of `learn`."""
    recipe, video_interval = plan.env, getattr(args, "save_video_interval", 0)
    records = video_interval > 0 and launcher_rank() == 0 and logger.get_dir() is not None
    env = make_vec_env(
        recipe.env_id,
        recipe.env_type,
        plan.num_env,
        seed,
        wrapper_kwargs=recipe.wrapper_kwargs,
        env_kwargs=recipe.env_kwargs | ({"render_mode": "rgb_array"} if records else {}),
        reward_scale=recipe.reward_scale,
        flatten_dict_observations=recipe.flatten_dict_observations,
        gamestate=recipe.gamestate,
        force_dummy=os.getenv(NO_WORKERS) == "1" and not needs_own_process(recipe.env_id),
    )
    if records:
        stride = plan.num_env * launcher_size()  # the run's steps in one step of this env
        folder = os.path.join(str(logger.get_dir()), "videos")
        env = VecVideoRecorder(
            env, folder, lambda step: step * stride % video_interval < stride, args.save_video_length
        )
    if recipe.frame_stack > 1:
        env = VecFrameStack(env, recipe.frame_stack, last_axis=not recipe.stacks_on_first_axis)
    return env


def with_normalizer(env: VecEnv, plan: Plan, keywords: dict[str, Any]) -> VecEnv:
    if not plan.normalize:
        return env
    scales_rewards = getattr(algorithm_module(plan.alg, "defaults"), "_scales_rewards", lambda _: True)
    default_gamma = options_of(algorithm_module(plan.alg, plan.alg).learn)["gamma"].default
    settings = {"ret": scales_rewards(keywords), "gamma": keywords.get("gamma", default_gamma), "epsilon": _EPSILON}
    return VecNormalize(env, **settings | plan.normalizer)


def _like_best_model(plan: Plan, args: argparse.Namespace, checkpoint_path: Any) -> Plan:
    """deepq starts from the model in that folder, which then has the same say in normalising as one of --load_path."""
    if checkpoint_path is None or plan.is_resumed or getattr(args, "normalize", None) is not None:
        return plan
    file = Path(checkpoint_path).expanduser() / "model"
    saved = read_start_model(str(file)) if file.is_file() else None
    if not isinstance(saved, dict):
        return plan
    statistics = saved["env"]["normalizer"]
    return dataclasses.replace(plan, normalize=statistics is not None, normalizer=settled_by(statistics))


def _preset(plan: Plan, interface: EnvSpec) -> dict[str, Any]:
    preset = {} if plan.is_resumed else learn_preset(plan.alg, plan.env.env_type, interface)
    of_file = {"value_network", *options.network_flags(str(plan.network))} if plan.has_old_model else ()
    return {name: value for name, value in preset.items() if name not in of_file}


def train_model(
    plan: Plan, args: argparse.Namespace, extra_args: dict[str, Any], command: Command | None = None
) -> tuple[Any, VecEnv]:
    """The model and its open env."""
    chosen = plan.saved_network_arguments | extra_args
    if saves_by_itself(plan.alg):
        chosen["save_path"] = getattr(args, "save_path", None)
    run_options = {name: chosen.pop(name) for name in (*options.run_flags(), "log_path") if name in chosen}
    if run_options.keys() & {"eval_interval", "eval_episodes"}:
        run_options.setdefault("eval_env", plan.env.env_id)
    drawn = _draw_seed(run_options)  # even with a seed, since another rank may have none and wait
    seed = drawn if args.seed is None else args.seed
    if command is not None:
        resolved = {"num_env": plan.num_env} | ({} if seed is None else {"seed": seed})
        flags = recorded_flags(command.flags) | resolved
        command = dataclasses.replace(command, flags=[f"--{name}={value}" for name, value in flags.items()])
    chosen.setdefault("options", CommandOptions(command=command, **run_options))

    env = make_training_env(plan, args, seed)
    try:
        interface = EnvSpec.of(env)
        preset, images = _preset(plan, interface), interface.image_shapes
        keywords = preset | chosen
        env = with_normalizer(env, _like_best_model(plan, args, keywords.get("checkpoint_path")), keywords)
        keywords["network"] = plan.network or keywords.get("network", network_for(images))
        if plan.network is None and keywords["network"] == "cnn":
            keywords = cnn_options_for(images) | keywords
        for name in options.of_another_network(preset, keywords["network"], plan.alg) - chosen.keys():
            del keywords[name]
        learn = algorithm_module(plan.alg, plan.alg).learn
        model = learn(env=env, seed=seed, total_timesteps=int(args.num_timesteps), **keywords)
    except BaseException:
        env.close()
        raise
    return model, env


def saves_by_itself(alg: str) -> bool:
    return "save_path" in options_of(algorithm_module(alg, alg).learn)


def _draw_seed(run_options: dict[str, Any]) -> int | None:
    """`learn` leaves an env object unseeded when it is given no seed. None where a checkpoint has the seed."""
    if run_options.get("resume"):
        folder = run_options.get("log_path") or logger.get_dir()
        if folder is not None and has_checkpoint(Path(folder)):
            return None
    return Communicator().broadcast(secrets.randbelow(2**31))
