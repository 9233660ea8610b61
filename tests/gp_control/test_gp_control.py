import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, gp_control, kit, run
from baselines.__main__ import main
from baselines.gp_control.agent import Agent
from baselines.gp_control.costs import cost_of, cost_weights
from baselines.gp_control.memory import Data, Memory
from baselines.gp_control.processes import LEAST_NOISE, Processes
from baselines.kit import tf
from tests.envs import Noise
from tests.gp_control.envs import PointMass, miss
from tests.shortcuts import short_runs  # noqa: F401
from tests.support import read_rows

TINY = {"nsteps": 8, "buffer_size": 16, "horizon": 2, "model_steps": 1, "gradient_steps": 1, "seed": 0}


def by_the_book(inputs, changes, queries, log_lengths, log_variance, log_noise, mean):
    """The loss and the predictions of one process."""

    def kernel(rows):
        return np.exp(log_variance - np.square((rows[:, None] - inputs) / np.exp(log_lengths)).sum(axis=2) / 2)

    matrix = kernel(inputs) + (np.exp(log_noise) + LEAST_NOISE * np.exp(log_variance)) * np.eye(len(inputs))
    weights = np.linalg.solve(matrix, changes - mean)
    loss = ((changes - mean) @ weights + np.linalg.slogdet(matrix)[1]) / 2 / len(inputs)
    return loss, mean + kernel(queries) @ weights


def test_the_loss_its_gradient_and_the_predictions_are_the_textbooks_despite_padding():
    rng, processes = np.random.default_rng(0), Processes(3, 2)
    inputs, changes, queries = rng.normal(size=(7, 3)), rng.normal(size=(7, 2)), rng.normal(size=(4, 3))
    data = Data(*(np.pad(part, [(0, 5), (0, 0)]) for part in (inputs, changes, np.ones((7, 1)))))
    variables = [processes.log_lengths, processes.log_variance, processes.log_noise, processes.mean]
    for variable in variables:
        variable.assign(rng.normal(size=variable.shape) / 2)
    directions = [rng.normal(size=variable.shape) for variable in variables]

    def wanted(step):
        moved = [variable.numpy() + step * way for variable, way in zip(variables, directions, strict=True)]
        both = [by_the_book(inputs, changes[:, i], queries, *(x[i, 0] for x in moved)) for i in range(2)]
        return np.mean([loss for loss, _ in both]), np.transpose([found for _, found in both])

    with tf.GradientTape() as tape:
        loss = processes.loss(data)
    slope = sum(np.sum(g * way) for g, way in zip(tape.gradient(loss, variables), directions, strict=True))
    assert float(loss) == pytest.approx(wanted(0)[0])
    assert slope == pytest.approx((wanted(1e-5)[0] - wanted(-1e-5)[0]) / 2e-5, rel=1e-4)
    np.testing.assert_allclose(processes.conditioned(data)(tf.constant(queries)), wanted(0)[1], rtol=1e-6)


def test_a_rollout_adds_the_predicted_changes_in_the_envs_units():
    agent, rng = gp_control.learn(env=PointMass(), total_timesteps=0, seed=0).agent, np.random.default_rng(0)
    agent.memory.add(rng.normal(3, [1, 2, 1, 3, 4], (6, 5)), capacity=6)
    agent.processes.conditioned = lambda _: lambda inputs: 0.5 * inputs[:, :2] + inputs[:, 2:]
    units, obs, costs = agent.memory.units(), agent.memory.obs[[1, 4]], []
    for _ in range(2):
        changes = 0.5 * (obs - units.mean) / units.std + np.tanh(agent.actor(agent.standardize(np.float32(obs))))
        obs = obs + units.mean_change + units.change_std * changes
        costs.append(obs.sum(axis=1).mean())
    data, starts = tf.nest.map_structure(tf.constant, (agent.memory.data(8), np.array([[1, 4]])))
    found = agent.improve_policy(lambda x, _: tf.reduce_sum(x, 1), np.array([3, 1]), data, units, starts, 0.0)
    assert float(found) == pytest.approx(0.75 * costs[0] + 0.25 * costs[1], rel=1e-5)


def test_a_full_memory_keeps_the_rare_states():
    memory, far = Memory(1, 1), np.arange(1.0, 9)
    for positions in (far, np.random.default_rng(0).normal(0, 0.01, 250)):
        memory.add(np.outer(positions, [1, 0, 1]), capacity=12)
    assert len(memory) == 12 and set(far) <= set(memory.obs.ravel())


def test_a_goal_measures_in_deviations_and_leaves_out_none():
    cost = cost_of(kit.EnvSpec.of(Noise(spaces.Box(0, 9, (3,)))), None, [1, None, 100])
    found = cost(np.float32([[1, 7, 100], [2, 0, 100], [1, 0, 90]]), np.float32([2, 1, 20]))
    assert found.numpy() == pytest.approx([0, np.log(2), np.log(2)])


def test_costs_are_discounted_and_the_way_to_a_goal_is_free():
    assert cost_weights(4, 0.5, has_goal=False).tolist() == [1, 0.5, 0.25, 0.125]
    assert cost_weights(5, 0.5, has_goal=True).tolist() == [0, 0, 1, 0.5, 0.25]


def test_a_cost_gets_a_dict_in_its_parts():
    space = spaces.Dict(a=spaces.Box(0, 9, (2, 2)), b=spaces.Tuple([spaces.Box(0, 9, (1,))]))
    cost = cost_of(kit.EnvSpec.of(Noise(space)), lambda obs: 10 * obs["a"][:, 1, 0] + obs["b"][0][:, 0], None)
    assert cost(tf.constant([[1.0, 2, 3, 4, 5]]), None).numpy().tolist() == [35]


def test_a_point_mass_reaches_its_goal_and_then_another_from_no_new_steps(monkeypatch):
    """In millimetres, and with smaller settings than benchmarks/small_tasks.py."""
    env = ["--env=tests.gp_control.envs:PointMass-v0", '--env_kwargs={"unit": 1000}', "--seed=0"]
    small = ["--buffer_size=100", "--model_steps=40", "--model_batch_size=40"]
    first = run.main(["--alg=gp_control", *env, *small, "--goal=[500,0]", "--num_timesteps=300", "--log_path=first"])
    assert miss(first, 0.5, 1000) < 0.1
    _, velocity, action, *change = first.memory.rows.T  # no pair spans a reset
    np.testing.assert_allclose(change, [0.1 * velocity + 20 * action, 200 * action], atol=0.01)

    with monkeypatch.context() as patch:
        patch.delattr(PointMass, "step")
        second = run.main([*env, "--load_path=first", "--goal=[-500,0]", "--offline", "--num_timesteps=100"])
    assert miss(second, -0.5, 1000) < 0.1 < 0.9 < miss(first, -0.5, 1000)
    np.testing.assert_equal(second.memory.rows, first.memory.rows)


def test_only_the_user_imports_a_cost(monkeypatch, capsys):
    monkeypatch.setattr(Agent, "fit_model", lambda *_: tf.zeros(()))
    monkeypatch.setattr(Agent, "improve_policy", lambda _, cost, *rest: cost(tf.constant([[3.0, 4.0]]), None)[0])
    Path("my_costs.py").write_text("def left(obs): return obs[:, 0]\ndef right(obs): return -obs[:, 0]\n")
    monkeypatch.syspath_prepend(".")
    flags = ["--alg=gp_control", "--env=PointMass-v0", *(f"--{name}={value}" for name, value in TINY.items())]
    run.main([*flags, "--cost_fn=my_costs:left", "--num_timesteps=8", "--log_path=run"])
    del sys.modules["my_costs"]

    def assert_refused(message, *arguments):
        with pytest.raises(SystemExit):
            main(arguments)
        assert message in capsys.readouterr().err

    assert_refused("The run had cost_fn", "train", "--config=run/config.yaml")
    metadata = json.loads(Path("run/metadata.json").read_text())
    metadata["arguments"]["cost_fn"] = "my_costs:left"
    Path("run/metadata.json").write_text(json.dumps(metadata))
    Path("run/config.yaml").write_text("alg: gp_control\nenv: PointMass-v0\ncost_fn: my_costs:left\n")
    Path("grid.yaml").write_text("alg: gp_control\nenv: PointMass-v0\ngrid: {cost_fn: ['my_costs:left']}\n")
    resume = ["train", "--resume", "--log_path=run", "--num_timesteps=16"]
    assert_refused("a resume needs its cost_fn again", *resume)
    assert_refused("Give goal", "train", "--load_path=run", "--num_timesteps=16")
    assert_refused("--cost_fn=my_costs:left", "train", "--config=run/config.yaml")
    assert_refused("--cost_fn=my_costs:left", "sweep", "--config=grid.yaml", "--log_path=sweep")
    assert len(baselines.load("run").memory) == 8
    assert "my_costs" not in sys.modules

    assert_refused("cost_fn was a function through", *resume, "--cost_fn=my_costs:right")
    run.main([*resume[1:], "--cost_fn=my_costs:left"])
    assert [float(row["policy_loss"]) for row in read_rows("run/progress.csv")] == [3, 3]
    del sys.modules["my_costs"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "Give goal"),
        ({"goal": [0, 0], "cost_fn": sum}, "Both cost_fn and goal"),
        ({"goal": [0]}, "has 2 numbers"),
        ({"goal": [None, None]}, "Give an entry for each"),
        ({"goal": [np.nan, 0]}, "goal"),
        ({"cost_fn": "upright"}, "Write module:function"),
        ({"cost_fn": "no_such_module:f"}, "can't be imported"),
        ({"cost_fn": "tests.gp_control.envs:near_half"}, "Did you mean near_a_half"),
        ({"cost_fn": lambda obs: np.square(obs).sum(axis=1)}, "TensorFlow's operations"),
        ({"cost_fn": tf.reduce_sum}, "Give one for each"),
        ({"cost_fn": lambda obs: obs[:, 0] > 0}, "no gradient"),
        ({"goal": [0, 0], "offline": True}, "Give that as load_path"),
        ({"goal": [0, 0], "buffer_size": 10**7}, "Lower buffer_size"),
        ({"goal": [0, 0], "bootstrap_time_limits": True}, "learns no values"),
        ({"env": Noise(spaces.Discrete(2), PointMass.action_space)}, "needs Box observations"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(UsageError, match=message):
        gp_control.learn(**{"env": gymnasium.make("PointMass-v0")} | keywords, total_timesteps=50, log_path="run")
    assert not Path("run").exists()
