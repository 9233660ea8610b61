"""Demonstrations as a replay of their own."""

from types import SimpleNamespace

import numpy as np

from baselines._demos.examples import Examples
from baselines._envs.interface import EnvInterface
from baselines._envs.unit_actions import UnitActions
from baselines.her._goals import GoalEnv
from baselines.her._replay import HindsightReplay


def load_demonstrations(
    params: SimpleNamespace, env: GoalEnv, interface: EnvInterface, unit: UnitActions
) -> HindsightReplay:
    """The first `num_demo` episodes of `demo_file`, with all their steps."""
    examples = Examples(params.demo_file, interface, params.num_demo)
    examples.require(["next_observations"], "her")
    steps, infos = np.arange(len(examples)), examples.demos.infos
    o, ag, g = env.layout.split(examples.inputs(steps))
    o_2, ag_2, _ = env.layout.split(examples.inputs(steps, "next_observations"))
    u = unit.from_env(examples.samples)
    replay = HindsightReplay(env, len(steps), 1, unit.size, params.replay_strategy, params.replay_k)
    for t, is_last in enumerate(examples.is_last):
        rows = {"o": o[t], "ag": ag[t], "g": g[t], "u": u[t], "o_2": o_2[t], "ag_2": ag_2[t]}
        replay.add(rows, [{} if infos is None else infos[t]], [is_last])
    return replay
