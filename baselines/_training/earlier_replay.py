"""`load_replay`: starting a run with the replay in the newest checkpoint of another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines._errors import UsageError
from baselines._mpi.communicator import Communicator
from baselines._storage.checkpoints import Checkpoint, checkpoints_in
from baselines._storage.run_folder import CHECKPOINTS
from baselines._storage.state_file import State
from baselines._training.settings import differences

# Stored rewards have been multiplied by these.
_SCALES = ("env.reward_scale", "reward_scale")


def load_replay(replay: Any, model_file: Path, settings: Mapping[str, Any], communicator: Communicator) -> str:
    """Fill `replay` from the run that holds `model_file`, and give a notice. All ranks call it.

    A replay with `take_over` may have any size. One with `shaped_by` needs those settings, and the envs, as they were.
    """
    is_fixed = not hasattr(replay, "take_over")
    if is_fixed and not hasattr(replay, "shaped_by"):
        raise UsageError(f"This run of {settings['algorithm']} has no replay to load. Leave out load_replay.")
    folder = next((parent.parent for parent in model_file.parents[:2] if parent.name == CHECKPOINTS), model_file.parent)
    checkpoint = communicator.broadcast(next((x for x in checkpoints_in(folder) if x.is_finished), None))
    if checkpoint is None:
        raise UsageError(
            f"load_replay needs a run's checkpoint, and {folder} has none. Give the folder of a run that had a "
            "log_path as load_path, or leave out load_replay."
        )
    run = checkpoint.read_run()
    earlier = {"actors": 0, **run["settings"], "ranks": run["ranks"]}  # version 1 has no actors
    now = {"actors": 0, **settings, "ranks": communicator.size}
    names = ("algorithm", "bootstrap_time_limits", *(("ranks", "num_envs", *replay.shaped_by) if is_fixed else ()))
    differing = [name for name in names if earlier.get(name) != now.get(name)]
    differing += [name for name in _SCALES if earlier.get(name, 1) != now.get(name, 1)]
    communicator.together(lambda: _check_fits(differing, earlier, now, folder))
    states: list[State] = []
    communicator.together(lambda: states.extend(_read_shares(checkpoint, run["ranks"], communicator)))
    if is_fixed:
        replay.set_state(states[0])
        return f"Starting with the replay that {folder} had at step {checkpoint.steps:,}."
    count = replay.take_over([{"num_envs": earlier["num_envs"], **state} for state in states], communicator)
    return f"Starting with {sum(communicator.gather(count)):,} steps from the replay of {folder}."


def _check_fits(differing: list[str], earlier: Mapping[str, Any], now: Mapping[str, Any], folder: Path) -> None:
    if differing:
        raise UsageError(
            f"The replay of {folder} doesn't fit this run: {differences(differing, earlier, now)}. Set them back, or "
            "leave out load_replay."
        )


def _read_shares(checkpoint: Checkpoint, ranks: int, communicator: Communicator) -> list[State]:
    """Fewer ranks divide the files among them, and more ranks repeat some."""
    states = [checkpoint.read_replay(rank) for rank in range(communicator.rank % ranks, ranks, communicator.size)]
    if any(state is None for state in states):
        raise UsageError(
            f"{checkpoint.path} holds no replay. If its run is live, try again; otherwise leave out load_replay."
        )
    return [state for state in states if state is not None]
