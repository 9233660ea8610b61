"""Fitting the atoms of c51, rainbow and d4pg to the returns in the replay."""

from typing import Any

import numpy as np

from baselines._replay.store import ReplayStore
from baselines._tensor.categorical import Atoms
from baselines._training.off_policy import Pace, multiples_passed
from baselines._training.run import Run
from baselines.common.math_util import _backward_sums

_SHORTEST_PERIOD = 128


def chosen_ends(run: Run) -> dict[str, Any]:
    """v_min and v_max. One that is left out is that of the model which the run goes on from, if any."""
    saved = (run._saved_model or {}).get("settings", {})
    for name in ("v_min", "v_max"):
        if run.arguments[name] is None and saved.get(name) is not None:
            run.arguments[name] = saved[name]
            run.compare_by(name, saved[name])
    return {name: run.arguments[name] for name in ("v_min", "v_max")}


def extreme_returns(replay: ReplayStore, gamma: float) -> tuple[float, float]:
    """The lowest and the highest discounted return from any stored step.

    Where an episode was cut short or still goes on, the rest counts as the value that fits all steps best.
    """
    table = replay.table
    slots = table.newest_slots(len(table)).reshape(-1, replay.num_envs)
    rewards, discounts = replay.rewards(slots).astype(np.float64), gamma * ~table["is_terminal"][slots]
    typical_value = rewards.sum() / max((1 - discounts).sum(), 1 - gamma or 1)
    is_last = table["is_last"][slots]
    is_last[-1] = True
    returns = _backward_sums(rewards + is_last * discounts * typical_value, discounts * ~is_last)
    return float(returns.min()), float(returns.max())


def follow_returns(run: Run, pace: Pace, replay: ReplayStore, atoms: Atoms) -> dict[str, float]:
    """Widen the atoms if that is due, and give figures to log. All ranks call it before an update's gradient steps.

    The atoms follow rewards alone. Bootstrapped targets would grow with the atoms, and so widen them without end.
    """
    if not atoms.follows_returns:
        return {}
    stored, latest = replay.table.added // replay.num_envs * pace.all_envs, pace.vector_steps * pace.all_envs
    # A pass reads the whole replay, so passes get rarer as it grows, but no step leaves it unread.
    period = min(max(_SHORTEST_PERIOD, 2 ** stored.bit_length() // 64), max(run.arguments["buffer_size"] // 2, 1))
    if stored - latest <= run.arguments["learning_starts"] or multiples_passed(stored, latest, period):
        lows, highs = zip(*run.communicator.gather(extreme_returns(replay, run.arguments["gamma"])), strict=True)
        atoms.cover(min(lows), max(highs))
    return dict(zip(("v_min", "v_max"), atoms.ends(), strict=True))
