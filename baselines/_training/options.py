"""The settings of a run that don't belong to its algorithm."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from baselines._arguments import Count, Natural, NonNegative, PathLike, Seed, conform
from baselines._training.callbacks import Callback


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What every `learn()` takes, as keywords or as `options`. Intervals count env steps over all envs and ranks.

    Args:
        log_path: The run's folder, for its logs, models and checkpoints. By default the logger's folder.
        resume: Whether to go on from the newest checkpoint in the run's folder. With none, the run starts afresh.
        checkpoint_interval: Steps between checkpoints. By default there is one every three minutes, or less
            often where writing is slow, and one at the end. With 0, only a signal or a failure causes one.
        keep_checkpoints: How many of the newest checkpoints are kept.
        eval_env: A separate env, or an id, on which the policy is evaluated with frozen statistics. The best
            model is kept as best.safetensors.
        eval_interval: Steps between evaluations. By default there is one at each logged update.
        eval_episodes: Episodes in an evaluation.
        target_return: Stops the run once an evaluation reaches this, or without eval_env, the mean of the last
            100 training episodes (40 in trpo_mpi and gail).
        callbacks: Functions that get a RunStatus after each update, and stop the run by returning True.
        progress: Whether to show a progress bar instead of tables. By default a terminal gets one, but not under MPI.
        bootstrap_time_limits: Whether an episode that is cut short still counts the value of its last state.
            By default it does, unless gamma is 1. Set it to false for tasks with a real deadline.
    """

    log_path: PathLike | None = None
    resume: bool = False
    checkpoint_interval: Natural | None = None
    keep_checkpoints: Count = 3
    eval_env: Any = None
    eval_interval: Count | None = None
    eval_episodes: Count = 10
    target_return: float | None = None
    callbacks: Sequence[Callback] = ()
    progress: bool | None = None
    bootstrap_time_limits: bool | None = None

    def __post_init__(self) -> None:
        if callable(self.callbacks):
            object.__setattr__(self, "callbacks", [self.callbacks])
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, conform(field.name, getattr(self, field.name), field.type))


@dataclass(frozen=True, kw_only=True)
class SharedOptions:
    """The keywords that every `learn()` takes besides those of `RunOptions`.

    Args:
        env: An id, a function that makes an env, a Gymnasium env or vector env, a VecEnv, or an env in the old gym
            protocol.
        total_timesteps: Env steps over all envs and ranks, rounded down to whole updates. 0 only builds the model
            and loads it.
        network: A registered name such as mlp, cnn or lstm, a Keras layer or model, or a function from observations
            to features. By default the preset's, or else one that fits the observations.
        seed: Seeds the weights, the actions and the envs. By default one is drawn and logged.
        preset: Whether what is left out comes from the preset for the env's family, rather than from the
            signature. By default it does, unless env is a VecEnv.
        num_env: Envs on each rank, for an id or a function.
        env_type: The family whose presets and wrappers apply, such as mujoco. By default it is detected.
        env_kwargs: Keywords for gymnasium.make.
        normalize: Whether to normalise observations and rewards by running statistics.
        reward_scale: Multiplies the rewards for learning.
        gamestate: The saved state from which a Retro game starts.
        save_video_interval: Steps between videos of training, which go to videos/ in the run's folder.
        save_video_length: Frames in a video.
        load_path: A saved model to start from. Its network and normalisation apply.
        save_path: Saves the final model here, as well as in the run's folder.
        optimizer: The name of a Keras optimiser for the networks, or in Python the optimiser itself. That keeps its
            own learning rate, unless the call gives one too.
        comm: The MPI communicator whose ranks train together. By default all ranks.
        mpi_rank_weight: This rank's weight in the mean gradient.
        options: The keywords of RunOptions, as one object.
    """

    env: Any = None
    total_timesteps: Natural | None = None
    network: Any = None
    seed: Seed | None = None
    preset: bool | None = None
    num_env: Count | None = None
    env_type: str | None = None
    env_kwargs: dict[str, Any] | None = None
    normalize: bool | None = None
    reward_scale: float | None = None
    gamestate: str | None = None
    save_video_interval: Natural = 0
    save_video_length: Count = 200
    load_path: PathLike | None = None
    save_path: PathLike | None = None
    optimizer: Any = None
    comm: Any = None
    mpi_rank_weight: NonNegative = 1
    options: RunOptions | None = None


@dataclass(frozen=True)
class Command:
    """What a run has to know of the command that started it."""

    flags: list[str]
    """For the record in metadata.json."""
    to_repeat: list[str]
    """The flags that a resume takes only from the user."""
    save_path: str | None


@dataclass(frozen=True, kw_only=True)
class CommandOptions(RunOptions):
    """Options from the command line."""

    command: Command | None
    open_envs: list[Any] | None = None
    """If there is this list, the env goes into it and stays open."""
