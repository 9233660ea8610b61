"""Old models compute here what they computed there."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, a2c, deepq, her, ppo2
from baselines._legacy.old_model import open_old_model
from baselines.common import models
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import EnvSpec
from tests.envs import Noise
from tests.her.envs import Point
from tests.legacy.old_files import Graph, assert_close, cartpole_file, scores
from tests.support import flat_weights

VECTOR, THREE = spaces.Box(-9, 9, (4,)), spaces.Discrete(3)


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def batch_of(space, rows=3):
    space.seed(0)
    return np.array([space.sample() for _ in range(rows)])


@pytest.mark.parametrize(
    ("alg", "space", "options"),
    [
        ("ppo2", VECTOR, {"num_layers": 3, "layer_norm": True, "value_network": "copy"}),
        ("ppo2", VECTOR, {"value_network": {"num_layers": 1, "num_hidden": 5}}),
        ("a2c", VECTOR, {"num_layers": 0}),
        ("a2c", VECTOR, {"num_hidden": 3}),  # as wide as the logits, so it has no head
        ("acer", VECTOR, {"value_network": "copy"}),
        ("acktr", pixels(36, 44, 2), {"network": "cnn", "one_dim_bias": True}),
        ("a2c", pixels(2, 17, 25), {"network": "cnn_small", "pad": "SAME", "data_format": "NCHW"}),
        ("ppo2", pixels(7, 10, 3), {"network": "impala_cnn"}),
        ("a2c", VECTOR, {"network": "lstm"}),
        ("ppo2", VECTOR, {"network": "lstm", "layer_norm": True}),
        ("ppo2", pixels(36, 36, 1), {"network": "cnn_lstm"}),
        ("ppo2", pixels(4, 4, 1), {"network": "impala_cnn_lstm"}),
    ],
    ids=str,
)
def test_actor_critics(alg, space, options):
    graph, obs = Graph(), batch_of(space)
    graph.actor_critic(alg, obs[::-1], 3, **options)  # which gives an LSTM a state
    state = None if graph.state is None else np.float32(graph.state)
    expected = graph.actor_critic(alg, obs, 3, **options)
    model = baselines.load(graph.save(), env=Noise(space, THREE))
    assert model.algorithm == alg
    assert_close(scores(model, obs, state), expected)


@pytest.mark.parametrize(
    ("space", "options", "given"),
    [
        (VECTOR, {"hiddens": [5, 4], "stream_norm": True, "activation": "relu"}, {"activation": "tf.nn.relu"}),
        (VECTOR, {"hiddens": [], "dueling": False, "layer_norm": True}, {}),
        (pixels(9, 17, 2), {"network": "conv_only"}, {}),
        (pixels(9, 9, 1), {"network": "conv_only", "convs": [(2, 3, 2)]}, {"convs": [(2, 3, 2)]}),
    ],
    ids=str,
)
def test_q_networks(space, options, given):
    graph, obs = Graph(), batch_of(space)
    expected = graph.q_values(obs, 3, **options)
    model = baselines.load(graph.save(), env=Noise(space, THREE), **given)
    assert_close([model.online(obs), model.target(obs)], expected)
    assert model.epsilon == 0.25


def test_strides_have_to_be_given_for_other_kernels():
    graph = Graph()
    graph.q_values(batch_of(pixels(9, 9, 1)), 3, "conv_only", convs=[(2, 3, 2)])
    with pytest.raises(UsageError, match=r"convs=\[\[2,3,STRIDE\]\]"):
        baselines.load(graph.save(), env=Noise(pixels(9, 9, 1), THREE))


def test_deepq_in_python_needs_no_sizes():
    graph, obs = Graph(), batch_of(VECTOR)
    expected, _ = graph.q_values(obs, 2, dueling=False, stream_norm=True, num_layers=1)
    model = deepq.learn("CartPole-v1", "mlp", total_timesteps=0, load_path=graph.save())
    assert_close([model.value(obs)], [expected.max(1)])

    graph.q_values(obs, 2, dueling=False, stream_norm=True, num_layers=1, layer_norm=True)
    with pytest.raises(UsageError, match=r"network=models\.mlp\(layer_norm=True"):
        deepq.learn("CartPole-v1", "mlp", total_timesteps=0, load_path=graph.save())


@pytest.mark.parametrize(("given", "is_learned"), [({}, True), ({"max_u": 2.0, "relative_goals": True}, False)])
def test_her(given, is_learned, capsys):
    graph, (o, ag, g) = Graph(), np.random.default_rng(0).uniform(-1, 1, (3, 5, 2))
    goals, max_u = g - ag if given else g, given.get("max_u", 1)
    expected = [graph.her(scope, o, goals, 2, max_u) for scope in ("main", "target")]
    env = Point(action_space=spaces.Box(-3, 3, (2,)))  # whose bounds are our default for max_u, but weren't then
    if is_learned:
        model = her.learn(env=env, total_timesteps=0, load_path=graph.save())
    else:
        model = baselines.load(graph.save(), env=env, **given)
    for is_target in (False, True):
        assert_close(model.get_actions(o, ag, g, use_target_net=is_target, compute_Q=True), expected[is_target])
    assert f"max_u={max_u:.1f}, relative_goals={bool(given)}" in capsys.readouterr().out

    statistics = model.statistics
    before = statistics.mean, statistics.std
    statistics.recompute_stats()  # from the sums, with which training goes on
    assert_close([statistics.mean, statistics.std], before)


@pytest.mark.parametrize("ret", [True, False])
def test_vec_normalize_and_gaussian_actions(ret):
    graph, obs = Graph(), batch_of(VECTOR, 9)
    expected = graph.actor_critic("ppo2", graph.normalized(obs, ret), 2, is_gaussian=True)
    env = Noise(VECTOR, spaces.Box(-9, 9, (2,)))
    model = ppo2.learn(network="mlp", env=env, total_timesteps=0, load_path=graph.save())
    assert_close(scores(model, obs), expected)
    assert_close([model.policy.policy_head.logstd.numpy()], [graph.variables["ppo2_model/pi/logstd"]])
    returns = model.spec.normalizer.ret_rms
    assert (returns and returns.get_state()) == ({"mean": 1, "var": 9, "count": 99} if ret else None)


def test_statistics_that_the_file_lacks_must_be_in_the_env(capsys):
    cartpole_file()
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]))
    with pytest.raises(UsageError, match="holds no statistics"):
        baselines.load("old", env=env)
    env.ob_rms.update(batch_of(VECTOR))
    saved = open_old_model("old").state(EnvSpec.of(env), {})
    np.testing.assert_equal(saved["env"]["normalizer"]["observations"], [env.ob_rms.get_state()])
    assert "those of the env's VecNormalize" in capsys.readouterr().out


def test_normalize_observations_goes_on_only_clipping():
    graph, obs = Graph(), batch_of(VECTOR, 9)
    expected = graph.actor_critic("a2c", np.clip(obs, -5, 5), 3)
    sums = {"runningsum": np.zeros(4), "runningsumsq": np.full(4, 0.01), "count": np.float64(0.01)}
    graph.variables |= {f"a2c_model/{name}": value for name, value in sums.items()}
    model = a2c.learn("mlp", Noise(VECTOR, THREE), total_timesteps=10, lr=0, load_path=graph.save())
    assert_close(scores(model, obs), expected)


def test_retro_pixels_were_scaled_twice():
    graph, obs = Graph(), batch_of(pixels(20, 20, 4))
    graph.actor_critic("ppo2", obs, 3, "cnn_small")
    old = open_old_model(graph.save())
    recipe = old.recipe("Airstriker-Genesis-v0", "retro")
    weights = old.state(EnvSpec(pixels(20, 20, 4), THREE, recipe), {})["weights"]
    assert_close([weights["policy_network.0"] * 255], [graph.variables["ppo2_model/pi/c1/w"]])


@pytest.mark.parametrize("frames", [1, 4])
def test_a_game_has_as_many_frames_as_the_network_takes(frames):
    graph = Graph()
    graph.actor_critic("ppo2", batch_of(pixels(20, 20, frames)), 3, "cnn_small")
    old = open_old_model(graph.save())
    assert (old.recipe("Pong", "atari").frame_stack, old.recipe("Other", "other").frame_stack) == (frames, 1)


def test_load_into_a_model_and_save_it_anew(capsys):
    graph, obs = Graph(), batch_of(VECTOR)
    expected = graph.actor_critic("ppo2", obs, 2, activation="relu")
    model = a2c.learn(models.mlp(num_hidden=8, activation="relu"), "CartPole-v1", total_timesteps=0, preset=False)
    model.load(graph.save())
    assert "activation=relu" in capsys.readouterr().out
    model.save("new")
    assert_close(scores(baselines.load("new"), obs), expected)

    before = flat_weights(model)
    cartpole_file(num_hidden=9)
    with pytest.raises(UsageError, match="Set num_hidden=9"):
        model.load("old")
    np.testing.assert_array_equal(flat_weights(model), before)
    with pytest.raises(UsageError, match="takes no env"):
        baselines.load("new", env="CartPole-v1")


def test_load_into_a_bare_policy():
    graph, obs = Graph(), batch_of(VECTOR)
    logits, values = graph.actor_critic("ppo2", obs, 3)
    policy = build_policy(Noise(VECTOR, THREE), "mlp", num_hidden=8)()
    policy.load(graph.save())
    assert_close([policy.value(obs), policy.predict(obs)[0]], [values, logits.argmax(1)])


def test_either_name_of_a_normalised_lstm_will_do():
    cartpole_file(network="lstm", layer_norm=True)
    model = a2c.learn("lnlstm", "CartPole-v1", total_timesteps=0, load_path="old")
    assert model.description["policy"] == {"name": "lnlstm", "options": {"nlstm": 5}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "name no env"),
        ({"env": "Acrobot-v1"}, r"mlp_fc0/w has the shape \(4, 8\), where \(6, 8\) is needed"),
        ({"env": Noise(VECTOR, THREE)}, r"pi/w has the shape \(8, 2\), where \(8, 3\)"),
        ({"env": Noise(VECTOR, spaces.Box(-1, 1, (2,)))}, "its actions are discrete"),
        ({"env": "CartPole-v1", "activaton": "relu"}, "Did you mean activation"),
    ],
)
def test_load_says_what_is_wrong(arguments, message):
    cartpole_file()
    with pytest.raises(UsageError, match=message):
        baselines.load("old", **arguments)
