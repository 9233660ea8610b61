"""What a run tells its user."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from baselines._storage.checkpoints import Checkpoint
from baselines._training.checkpointing import Restored
from baselines._training.limits import OPEN_END
from baselines._training.options import Command
from baselines.common.vec_env._episode_record import Outcome


def plan(
    algorithm: str, seed: int, asked: int, total: int, shares: list[int], updates: int, earlier_total: int | None
) -> Iterator[str]:
    batch = sum(shares)
    if asked == OPEN_END:
        each = f", of which each of the {len(shares)} ranks takes {shares[0]:,}" if len(shares) > 1 else ""
        yield f"{algorithm}, seed {seed}: updates of {batch:,} steps{each}."
        return
    if asked < batch:
        yield f"Warning: {asked:,} steps are less than one update, so this run takes {batch:,}."
    if earlier_total not in (None, total):
        yield f"The run now ends at step {total:,} instead of {earlier_total:,}. Schedules follow the new total."
    more = "" if earlier_total is None else " more"
    counted = f"{updates:,} update{'s' * (updates > 1)}"
    yield f"{algorithm}, seed {seed}: {updates * batch:,}{more} steps in {counted} of {batch:,}."
    if len(shares) > 1:
        each = " or ".join(f"{share * updates:,}" for share in sorted(set(shares)))
        yield f"Each of the {len(shares)} ranks takes {each} of those steps."


def roles(actors: int, num_env: int, learners: int, is_central: bool) -> str:
    envs = f"{actors:,} actor{'s' * (actors > 1)} with {num_env:,} env{'s' * (num_env > 1)}{' each' * (actors > 1)}"
    return f"{envs}, and {learners:,} learner{'s' * (learners > 1)}{' with central inference' * is_central}."


def resumed(restored: Restored, ranks: int, envs: Outcome, replay_is_lost: bool) -> Iterator[str]:
    for fault in restored.skipped:
        yield f"Warning: {fault} Falling back to an earlier checkpoint."
    yield f"Resuming at step {restored.checkpoint.steps:,} from {restored.checkpoint.path}"
    inexact = "Warning: the resume is inexact"
    if restored.run["ranks"] != ranks:
        yield f"{inexact}, because the ranks were {restored.run['ranks']} and are now {ranks}. The envs start anew."
    elif restored.run.get("is_mid_update"):
        fresh = "the envs start anew" if restored.rank is None else "new episodes start"
        yield f"{inexact}. The run failed in the middle of an update, so {fresh}."
    elif not envs.can_go_on:
        yield f"{inexact}. An env could not be brought back to where it was, so new episodes start."
    yield from not_restored(envs.lost)
    if replay_is_lost:
        yield (
            "Warning: the resume is inexact. Only the newest checkpoint holds the replay (or ACKTR's optimiser), so "
            "it starts empty."
        )


def not_restored(lost: list[str]) -> Iterator[str]:
    if lost:
        yield (
            f"Warning: the resume is inexact, because this could not be restored: {'; '.join(lost)}. Give its env or "
            "wrapper get_state() and set_state(state), with the state as numbers, arrays, lists and dicts."
        )


def nothing_left(steps: int, earlier_total: int, has_reached_target: bool) -> str:
    if has_reached_target:
        return f"The run reached its target return at step {steps:,}. Raise the target to go on."
    if steps < earlier_total:
        return f"The run is at step {steps:,} already, on its way to {earlier_total:,}. Ask for more to go on."
    return f"The run is complete at step {steps:,}. Ask for more timesteps to extend it."


def stopped_early(steps: int, has_reached_target: bool) -> str:
    return (
        f"Stopping at step {steps:,}: {'the target return is reached' if has_reached_target else 'a callback asked'}."
    )


def how_to_resume(steps: int, newest: Checkpoint, command: Command | None, ranks: int) -> str:
    """`steps` are those of the last whole update."""
    folder = newest.path.parent.parent
    held = "with a checkpoint" if newest.steps == steps else f"and the last checkpoint is of step {newest.steps:,}"
    stopped = f"Stopped at step {steps:,}, {held}. To go on"
    if command is None:
        return f"{stopped}, make the same call with log_path={str(folder)!r}, resume=True."
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    words = [*launcher, *command.program, "--resume", f"--log_path={folder}", *command.to_repeat]
    return f"{stopped}:\n  {shlex.join(words)}"


def how_to_train_on(model_file: Path, command: Command | None) -> str:
    option = shlex.quote(f"--load_path={model_file}") if command else f"load_path={str(model_file)!r}"
    return f"There is no checkpoint to resume from. To train on from that model, start a new run with {option}"


def model_saved(steps: int, files: list[Path]) -> str:
    if not files:
        return f"The model of step {steps:,} could not be saved anywhere."
    return f"The model of step {steps:,} is saved in {' and '.join(map(str, files))}"


def last_good_checkpoint(checkpoint: Checkpoint | None) -> str:
    return "There is no checkpoint yet." if checkpoint is None else f"The last good checkpoint is {checkpoint.path}"


def checkpoint_failed(error: OSError, newest: Checkpoint | None) -> str:
    return f"Warning: a checkpoint could not be written ({error}). {last_good_checkpoint(newest)}"
