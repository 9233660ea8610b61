"""What HER's tests share."""

from unittest import mock

from baselines import RunOptions, kit
from baselines.her import her
from baselines.her.agent import Agent

POINT = "tests.her.envs:Point-v0"
TINY = {"layers": 1, "hidden": 8, "n_batches": 2, "batch_size": 8, "buffer_size": 500, "n_test_rollouts": 0}


def train(env=POINT, steps=24, options=None, **keywords):
    with mock.patch.dict("os.environ", BASELINES_XLA="0"):
        options = RunOptions(**{"log_path": "run", **(options or {})})
        return her.learn(
            env=env, total_timesteps=steps, options=options, **{"seed": 0, "preset": False, **TINY, **keywords}
        )


def collect(*args, **keywords):
    """`train` without the gradient steps, whose tracing is most of a short run's time."""
    with mock.patch.object(kit.Run, "compile_steps", return_value=lambda *_, **__: {}):
        return train(*args, **keywords)


def replay_after(env, steps, **keywords):
    with mock.patch.object(her.GoalCollector, "fill", autospec=True, side_effect=her.GoalCollector.fill) as fill:
        collect(env, steps, **keywords)
    return fill.call_args.args[1]


def batches_in(env=POINT, steps=12, run=train, **keywords):
    """The stack of batches of each cycle, and the model."""
    with mock.patch.object(Agent, "prepare", autospec=True, side_effect=Agent.prepare) as update:
        model = run(env, steps, **keywords)
    return [call.args[1] for call in update.call_args_list], model


def take_steps(agent, stack, critic_lr=0, actor_lr=0):
    """A cycle's gradient steps on a stack of samples, without compiling. It gives the last one's metrics."""
    batches, bounds = agent.prepare(stack)
    for row in range(len(stack.r)):
        batch = kit.Transitions(*(kit.tf.constant(column[row], "float32") for column in batches[:5]))
        metrics = agent.update(
            batch, bounds, kit.tf.constant(critic_lr, "float32"), kit.tf.constant(actor_lr, "float32")
        )
    return {name: float(value) for name, value in metrics.items()}
