"""An algorithm of a user's own that only fills its replay, and demonstrations that can be told from an env's steps."""

import numpy as np

from baselines import kit
from baselines._demos import own_layout
from baselines._demos.demonstrations import joined


class Agent:
    def __init__(self, spec, network):
        self.policy = kit.Policy(spec, [network.with_head(spec, kit.keras.layers.Dense(2))])


@kit.algorithm("filler", Agent)
def fill(
    *,
    env,
    total_timesteps: kit.Natural,
    buffer_size: kit.Count = 50,
    batch_size: kit.Count = 8,
    alpha: float | None = None,
    hindsight: kit.Hindsight = None,
    mask_actions: bool = False,
    extra_column: bool = False,
):
    """Its model gets the attribute `replay`."""
    run = kit.current_run()
    run.build()
    extras = {"extra": kit.Column()} if extra_column else None
    collector, replay = run.collector(), run.replay(buffer_size, alpha=alpha, hindsight=hindsight, extras=extras)
    for _ in run.updates(run.env.num_envs):
        replay.extend(collector.steps(lambda obs: np.zeros(len(obs), int), 1))
    run.model.replay = replay
    return run.model


def write_expert(path="expert.npz", action=1, pay=1.0):
    """From -1, -2, -3 to the terminal -4, and from -11, -12 to a time limit at -13. A step pays `pay` times -obs."""
    episodes = []
    for first, length, is_terminal in ((1, 3, True), (11, 2, False)):
        obs = -np.arange(first, first + length + 1, dtype=np.float32)[:, None]
        episodes.append(kit.recorded_episode("", obs, [action] * length, -pay * obs[:-1], None, is_terminal))
    own_layout.write(path, joined(episodes, "expert"))
    return path
