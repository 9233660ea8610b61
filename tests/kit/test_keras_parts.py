"""What users' Keras layers and optimisers bring along takes effect."""

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, ppo2
from baselines.kit import keras, tf
from tests.contract.subjects import learn
from tests.envs import Noise
from tests.kit.envs import Secret
from tests.rank_pair import run_on_two_ranks
from tests.support import copied_after, flat_weights, has_resumed_exactly, read_rows

layers = keras.layers
ACTION = spaces.Box(-1, 1, (1,))
NEAR_100 = spaces.Box(99, 101, (2,))
ONE_STEP = {"nsteps": 8, "total_timesteps": 8, "nminibatches": 1, "noptepochs": 1, "max_grad_norm": None}


def train(alg, network, env=None, steps=128, folder="run", options=None, **keywords):
    env = env or Noise(NEAR_100, ACTION)
    return learn(alg, folder, env, steps, keywords={"network": network, **keywords}, **options or {})


class Idle(keras.Layer):
    """Its weights start at 1, and only its own loss terms reach them. Their gradients are 6, 2 and 4."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.decayed = self.add_weight((), "ones", regularizer=keras.regularizers.L2(3), name="decayed")
        self.pulled = self.add_weight((), "ones", name="pulled")
        self.bounded = self.add_weight((), "ones", constraint=keras.constraints.NonNeg(), name="bounded")

    def call(self, x):
        self.add_loss(2 * self.pulled + 4 * self.bounded + 0 * tf.reduce_sum(x))
        return x


def after_one_step(**keywords):
    network = Idle()
    ppo2.learn(network=network, env=Noise(ACTION, ACTION), preset=False, **ONE_STEP | keywords)
    return [float(weight.numpy()) for weight in network.weights]


def test_regularisers_added_losses_and_constraints_apply_once():
    assert after_one_step(optimizer="sgd", lr=0.5) == pytest.approx([-2, 0, 0])
    assert after_one_step(lr=0.25) == pytest.approx([0.75] * 3, abs=1e-3)  # Adam's first step is its rate


def test_each_of_sacs_networks_has_its_own_terms():
    sizes = {"learning_starts": 8, "train_freq": 8, "gradient_steps": 1, "batch_size": 4, "tau": 0.5}
    model = train("sac", Idle(), steps=16, optimizer="sgd", lr=0.5, **sizes)
    for network in (model.agent.actor, *model.critics):
        assert network.get_weights()[:3] == pytest.approx([-2, 0, 0])
    assert model.target_critics[0].get_weights()[:3] == pytest.approx([-0.5, 0.5, 0.5])


def test_an_optimiser_object_keeps_its_own_rate_unless_the_call_gives_one():
    falling = keras.optimizers.SGD(keras.optimizers.schedules.PiecewiseConstantDecay([0], [0.1, 0.01]))
    assert after_one_step(optimizer=falling, noptepochs=2)[1] == pytest.approx(1 - 0.2 - 0.02)
    assert after_one_step(optimizer=falling, lr=lambda f: 0.3 * f)[1] == pytest.approx(1 - 0.6)
    assert after_one_step(optimizer="SGD")[1] == pytest.approx(1 - 2 * 3e-4)  # a name gets the algorithm's default
    assert not falling.built


def test_an_optimisers_own_settings_apply():
    optimizer = keras.optimizers.SGD(0.1, weight_decay=1, clipvalue=1)
    optimizer.exclude_from_weight_decay(var_names=["pulled"])
    assert after_one_step(optimizer=optimizer) == pytest.approx([0.8, 0.9, 0.8])


@pytest.mark.parametrize("wrong", ["adamm", keras.optimizers.Adam, "", 0])
def test_what_is_no_optimiser_is_refused(wrong):
    with pytest.raises(UsageError, match="optimizer must be"):
        after_one_step(optimizer=wrong)


def with_statistics():
    return keras.Sequential([layers.BatchNormalization(momentum=0.5), layers.Dropout(0.5), layers.Dense(4, "tanh")])


def test_ppo_learns_with_the_probabilities_that_acted_while_the_statistics_move():
    model = train("ppo2", with_statistics(), lr=0, value_network="copy", log_interval=1)
    assert [float(row["loss/approxkl"]) < 1e-10 for row in read_rows("run/progress.csv")] == [True] * 4
    for network in (model.policy_network, model.value_network):
        _, _, mean, variance, *_ = network.get_weights()
        np.testing.assert_allclose(mean, 100, atol=0.5)
        np.testing.assert_allclose(variance, 1 / 3, atol=0.2)


def test_dropout_changes_what_sac_learns_but_not_how_it_acts():
    def trained(rate):
        return train("sac", keras.Sequential([layers.Dense(4), layers.Dropout(rate)]), Noise(ACTION, ACTION), 72, None)

    model = trained(0.5)
    assert not np.allclose(flat_weights(model), flat_weights(trained(1e-9)), atol=1e-5)
    assert np.ptp(model.predict(np.ones((20, 1)))[0]) < 1e-6


@pytest.mark.parametrize("alg", [pytest.param("ppo2", marks=pytest.mark.xla), "sac"])
def test_a_run_with_dropout_batch_statistics_and_a_keras_optimiser_resumes_exactly(alg):
    def run(folder, **options):
        keywords = {"value_network": "copy"} if alg == "ppo2" else {}
        optimizer = keras.optimizers.Nadam(weight_decay=0.1)
        return train(alg, with_statistics(), None, 128, folder, options, optimizer=optimizer, **keywords)

    unbroken = flat_weights(run("unbroken", **copied_after(96, "run")))
    assert np.array_equal(flat_weights(run("run", resume=True)), unbroken) and has_resumed_exactly("run")


def test_two_ranks_share_their_batch_statistics():
    run_on_two_ranks("tests.kit.batch_statistics")
    for alg in ("ppo2", "sac"):
        first, second = (np.load(f"{alg}-{rank}.npz") for rank in (0, 1))
        assert np.array_equal(first["weights"], second["weights"])
        np.testing.assert_allclose(first["mean"], 50, atol=1)


def test_an_adapted_normalization_layer_serves_the_actor_the_critics_and_the_loaded_model():
    def network(is_adapted):
        normalization = layers.Normalization()
        if is_adapted:
            normalization.adapt(np.float32([[98, 99], [102, 101]]))
        return keras.Sequential([normalization, layers.Dense(4, "tanh")])

    model, obs = train("sac", network(is_adapted=True), steps=72), np.float32([[100, 100], [101, 99]])
    for own in (model.agent.actor, *model.critics, *model.target_critics):
        np.testing.assert_allclose(own.get_weights()[:2], [[100, 100], [4, 1]])
    found = model.inspect(obs)
    assert abs(found.value[0] - found.value[1]) > 1e-4  # without the statistics every tanh would be saturated
    np.testing.assert_equal(baselines.load("run", network=network(is_adapted=False)).inspect(obs), found)


@pytest.mark.parametrize(("alg", "dtypes"), [("ppo2", "mixed_float16"), ("sac", "float64")])
def test_a_global_dtype_policy_reaches_only_the_users_layers(alg, dtypes):
    made, env = [], Noise(ACTION, ACTION)

    def network(x):
        made.append(layers.Dense(4, "tanh"))
        return made[-1](x)

    keras.config.set_dtype_policy(dtypes)
    try:
        model, stock = train(alg, network, env, 72), train(alg, "mlp", env, 0, "stock")
        assert keras.config.dtype_policy().name == dtypes
    finally:
        keras.config.set_dtype_policy("float32")
    assert {layer.dtype_policy.name for layer in made} == {dtypes} and made[0].bias.numpy().all()
    assert {variable.dtype for variable in stock.weights.values()} == {tf.float32}
    assert np.array_equal(flat_weights(stock), flat_weights(train(alg, "mlp", env, 0, "plain")))
    assert model.predict(np.ones(1))[0].dtype == np.float32


def by_named_inputs():
    inputs = [keras.Input((3,), name="gear"), keras.Input((2, 2), name="arm")]
    return keras.Model(inputs, layers.Dense(4)(keras.ops.concatenate([inputs[1][:, 1], inputs[0]], axis=1)))


def by_dict_of_inputs():
    inputs = {"arm": keras.Input((2, 2)), "gear": keras.Input((3,))}
    return keras.Model(inputs, layers.Dense(4)(keras.ops.concatenate([inputs["arm"][:, 1], inputs["gear"]], axis=1)))


def by_function():
    return lambda x: layers.Dense(4)(keras.ops.concatenate([x["arm"][:, 1], x["gear"]], axis=1))


class ByLayer(keras.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.dense = layers.Dense(4)

    def call(self, x):
        return self.dense(tf.concat([x["arm"][:, 1], x["gear"]], axis=1))


@pytest.mark.parametrize(
    ("alg", "make", "env"),
    [
        ("ppo2", by_named_inputs, Secret),
        ("sac", by_dict_of_inputs, lambda: "tests.kit.envs:Secret-v0"),
        ("ppo2", by_function, Secret),
        ("ppo2", ByLayer, lambda: "tests.kit.envs:Secret-v0"),
    ],
)
def test_a_network_reads_a_dict_by_its_keys(alg, make, env):
    model = train(alg, make(), env(), 72)
    obs = {"arm": np.float32([[1, 2], [3, 4]]) / 9, "gear": 2, "secret": np.ones(1)}
    torso = model.policy_network if alg == "ppo2" else model.agent.actor.layers[0]
    kernel, bias = torso.get_weights()
    assert bias.all()
    features = torso(model.spec.encode_raw(obs)[0])
    np.testing.assert_allclose(features[0], np.array([3 / 9, 4 / 9, 0, 0, 1]) @ kernel + bias, atol=1e-6)
    np.testing.assert_equal(baselines.load("run", network=make()).inspect(obs), model.inspect(obs))


def test_a_key_that_the_observations_lack_is_named():
    inputs = {"arms": keras.Input((2, 2))}
    with pytest.raises(UsageError, match=r"input 'arms' is no key.*arm"):
        train("ppo2", keras.Model(inputs, layers.Flatten()(inputs["arms"])), Secret())
    with pytest.raises(UsageError, match=r"Nor does it take their parts \(arm, gear, secret\).*leg"):
        train("ppo2", lambda x: x["leg"], Secret())
    with pytest.raises(UsageError, match="several inputs"):
        train("ppo2", by_named_inputs())


@pytest.mark.parametrize(("alg", "env"), [("ppo2", Secret), ("sac", lambda: "tests.kit.envs:Secret-v0")])
def test_only_the_critic_sees_its_keys(alg, env):
    train(alg, "mlp", env(), 512, critic_keys=["secret"], lr=0.02)
    model, shown = baselines.load("run"), {"arm": np.zeros((2, 2, 2)), "gear": np.array([1, 1])}
    found = model.inspect(shown | {"secret": np.array([[-0.5], [0.5]])})
    assert found.mean[0] == found.mean[1] and found.value[1] - found.value[0] == pytest.approx(1, abs=0.3)
    np.testing.assert_allclose(model.predict(shown)[0], found.mean.clip(-1, 1), atol=1e-6)
    np.testing.assert_allclose(
        model.predict({key: x[0] for key, x in shown.items()})[0], found.mean[0].clip(-1, 1), atol=1e-6
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"critic_keys": ["secrets"]}, "names 'secrets', which is no key.*secret"),
        ({"critic_keys": ["arm", "gear", "secret"]}, "nothing to see"),
        ({"critic_keys": ["secret"], "value_network": "shared"}, "Set value_network to copy"),
        ({"critic_keys": ["secret"], "env": Noise(ACTION, ACTION)}, "needs Dict observations"),
    ],
)
def test_critic_keys_that_cannot_work_are_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        train("ppo2", "mlp", **{"env": Secret()} | keywords)
