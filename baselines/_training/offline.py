"""The chores of a run that learns from demonstrations."""

from collections.abc import Iterator
from typing import Any

from baselines._demos.examples import Examples, ExpertPath
from baselines._demos.fitting import observe_all
from baselines._envs.spec import EnvSpec
from baselines._errors import UsageError
from baselines._training.off_policy import multiples_passed
from baselines._training.run import Run


def read_examples(run: Run, interface: EnvSpec, expert_path: ExpertPath | None, episodes: int | None) -> Any:
    """The run's `Examples`, or None if it only loads a model. A new normaliser starts with their statistics."""
    if not run.has_steps:
        return None
    if expert_path is None:
        raise UsageError("There are no demonstrations. Set expert_path to a file from baselines record.")
    examples = Examples(expert_path, interface, episodes)
    run.compare_by("expert_path", examples.fingerprint())
    if run.is_from_scratch:
        observe_all(interface, examples.demos.observations)
    return examples


def offline_updates(run: Run, model: Any, examples: Examples, gradient_steps: int) -> Iterator[int]:
    """`run.updates` for an algorithm that never steps its env."""
    if run.options.target_return is not None and run.communicator.broadcast(run.options.eval_env is None):
        raise UsageError("This algorithm plays no episodes, so target_return needs an evaluation. Set eval_env.")
    return run.updates(model, None, gradient_steps, before_first=lambda: run.say(examples.summary()))


def finish_offline_update(run: Run, figures: dict[str, float], is_logged: bool) -> None:
    run.finish_update({"total_timesteps": run.steps, "fps": run.clock.speed(run.steps), **figures}, log=is_logged)


def is_due(run: Run, gradient_steps: int, interval: int) -> bool:
    """Whether this update has passed a multiple of `interval`, or is the last."""
    return multiples_passed(run.steps, gradient_steps, interval) > 0 or run.steps >= run.total_steps
