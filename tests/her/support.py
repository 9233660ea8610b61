"""What HER's tests share."""

from unittest import mock

from baselines import RunOptions
from baselines.her import her

POINT = "tests.her.envs:Point-v0"
TINY = {"layers": 1, "hidden": 8, "n_batches": 2, "batch_size": 8, "buffer_size": 500, "n_test_rollouts": 0}


def train(env=POINT, steps=24, options=None, **keywords):
    with mock.patch.dict("os.environ", BASELINES_XLA="0"):
        options = RunOptions(**{"log_path": "run", **(options or {})})
        return her.learn(env=env, total_timesteps=steps, options=options, **{"seed": 0, **TINY, **keywords})


def replay_after(env, steps, **keywords):
    with mock.patch.object(her, "Collector", wraps=her.Collector) as collector:
        train(env, steps, **keywords)
    return collector.call_args.args[-1]


def batches_in(env=POINT, steps=12, **keywords):
    """The stack of batches of each cycle, and the model."""
    with mock.patch.object(her.Model, "_train", autospec=True, side_effect=her.Model._train) as update:
        model = train(env, steps, **keywords)
    return [call.args[1] for call in update.call_args_list], model
