"""The keywords for a run's env, network and model files, which every `learn()` takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from baselines._arguments import Count, Natural, NonNegative, PathLike, Seed
from baselines._training.options import RunOptions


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
        wrappers: Wrappers for each env, from the inside out: classes, functions of an env, or text such as
            "module:Name" and "TimeLimit(max_episode_steps=50)". Logged returns are those that they give.
        frame_stack: The number of recent observations that the policy sees.
        normalize: Whether to normalise observations and rewards by running statistics.
        reward_scale: Multiplies the rewards for learning.
        gamestate: The saved state from which a Retro game starts.
        save_video_interval: Steps between videos of training, which go to videos/ in the run's folder.
        save_video_length: Frames in a video.
        load_path: A model to start from: its file, its run's folder, or in Python the model itself. Its network and
            normalisation apply, and a folder also brings that run's settings in place of the preset.
        load_replay: Whether to start with the replay of the run that load_path names.
        save_path: Saves the final model here, as well as in the run's folder.
        optimizer: The name of a Keras optimiser for the networks, or in Python the optimiser itself. That keeps its
            own learning rate, unless the call gives one too.
        weight_decay: Shrinks the networks' weights by this times the learning rate in each gradient step, as AdamW
            does. By default there is none, and 0.01 with the network simba.
        comm: The MPI communicator whose ranks train together. By default all ranks.
        mpi_rank_weight: This rank's weight in the mean gradient.
        config: A YAML file of settings, which the keywords override.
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
    wrappers: Sequence[Any] | None = None
    frame_stack: Count | None = None
    normalize: bool | None = None
    reward_scale: float | None = None
    gamestate: str | None = None
    save_video_interval: Natural = 0
    save_video_length: Count = 200
    load_path: PathLike | None = None
    load_replay: bool | None = None
    save_path: PathLike | None = None
    optimizer: Any = None
    weight_decay: NonNegative | None = None
    comm: Any = None
    mpi_rank_weight: NonNegative = 1
    config: PathLike | None = None
    options: RunOptions | None = None
