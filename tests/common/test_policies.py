from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, ppo2
from baselines._envs.coding import ObservationEncoder
from baselines._mpi.communicator import ALONE, Communicator
from baselines._tensor import activations
from baselines._tensor.compilation import prefers_xla
from baselines.common.policies import build_policy
from baselines.kit import keras, tf
from tests.envs import Noise
from tests.shortcuts import short_runs  # noqa: F401
from tests.support import flat_weights

VECTORS = spaces.Box(-3, 3, (2, 3))
ATARI = spaces.Box(0, 255, (84, 84, 4), np.uint8)
layers = keras.layers


def policy_for(network, space=VECTORS, action_space=None, **options):
    return build_policy(Noise(space, action_space), network, **options)()


def used_twice(x):
    shared = layers.Dense(6, "tanh")
    return shared(shared(layers.Flatten()(x)))


@pytest.mark.parametrize(
    ("network", "options", "in_numpy"),
    [
        *(("mlp", {"activation": name}, True) for name in activations.IN_NUMPY),
        ("mlp", {"layer_norm": True, "normalize_observations": True, "activation": tf.nn.relu}, True),
        ("mlp", {"num_layers": 0}, True),
        (keras.Sequential([layers.Flatten(), layers.Dense(4, "relu", use_bias=False), layers.Dropout(0.5)]), {}, True),
        (layers.Dense(4), {}, True),
        (layers.BatchNormalization(), {}, True),
        ("mlp", {"activation": lambda x: 2 * x}, False),
        (lambda x: keras.ops.sin(layers.Dense(4)(x)), {}, False),
        (used_twice, {}, False),
    ],
)
def test_acting_in_numpy_equals_the_graph(network, options, in_numpy):
    policy, rng = policy_for(network, **options), np.random.default_rng(0)
    for variable in policy.weights.values():
        variable.assign_add(0.2 * rng.standard_normal(variable.shape, np.float32))
    inputs = 2 * rng.standard_normal((50, 2, 3), np.float32)
    assert (policy.mirror is not None) == in_numpy
    np.testing.assert_allclose(policy.outputs(inputs), policy(inputs)[0].flatparam(), atol=3e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "parameters", "features"),
    [
        ("cnn", 8224 + 32832 + 36928 + 3137 * 512, 512),
        ("cnn_small", 2056 + 2064 + 1297 * 128, 128),
        ("conv_only", 8224 + 32832 + 36928, 11 * 11 * 64),
        ("impala_cnn", 592 + 4 * 2320 + 4640 + 9 * 9248 + 3873 * 256, 256),
    ],
)
def test_the_convolutional_networks_have_the_published_sizes(name, parameters, features):
    network = policy_for(name, ATARI).policy_network
    assert (network.count_params(), network.output_shape) == (parameters, (None, features))


def test_the_options_of_cnn_take_effect_and_pixels_are_scaled_once():
    space = spaces.Box(0, 255, (3, 8, 8), np.uint8)
    policy = policy_for("cnn_small", space, pad="SAME", data_format="NCHW", one_dim_bias=True)
    assert [tuple(weight.shape) for weight in policy.policy_network.weights[:2]] == [(8, 8, 3, 8), (8,)]
    policy = policy_for("conv_only", space, convs=[[1, 1, 1]])
    policy.policy_network.weights[0].assign(np.ones((1, 1, 3, 1)))
    np.testing.assert_allclose(policy.policy_network(np.full((1, 3, 8, 8), 255.0)), 3, rtol=1e-6)


def test_initial_weights_are_orthogonal_with_the_stated_gains():
    policy = policy_for("mlp", action_space=spaces.Box(-1, 1, (64,)))  # as wide as the features: still a head
    weights = {name: variable.numpy() for name, variable in policy.weights.items()}
    for name, gain in (("policy_network.2", 2**0.5), ("policy_head.0", 0.01), ("value_head.0", 1)):
        np.testing.assert_allclose(np.linalg.svd(weights[name], compute_uv=False), gain, rtol=1e-4)
    assert not any(weights[name].any() for name in ("policy_network.1", "policy_head.1", "policy_head.2"))


class Custom(keras.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.dense = layers.Dense(units)

    def call(self, x):
        return tf.nn.relu(self.dense(x))


def functional():
    inputs = keras.Input((2, 3))
    return keras.Model(inputs, layers.Dense(4)(inputs))


@pytest.mark.parametrize(
    "make", [lambda: layers.Dense(4), lambda: keras.Sequential([layers.Dense(4)]), functional, lambda: Custom(units=4)]
)
def test_a_copied_keras_network_has_weights_of_its_own(make):
    network = make()
    policy = policy_for(network, value_network="copy")
    own, copy = policy.policy_network.weights[0], policy.value_network.weights[0]
    assert own is network.weights[0] and own.shape == copy.shape and not np.allclose(own, copy)


@pytest.mark.xla
def test_networks_without_a_numpy_twin_train_every_weight_repeatably():
    def train(steps):
        networks = {"network": "cnn_small", "value_network": Custom(units=4)}
        return ppo2.learn(env=Noise(), total_timesteps=steps, nsteps=16, seed=0, preset=False, **networks)

    before, model = train(0).get_state()["weights"], train(32)
    keras.utils.set_random_seed(1)
    assert np.array_equal(flat_weights(model), flat_weights(train(32)))
    assert not any(prefers_xla([each], Communicator(ALONE)) for each in (model.policy_network, model.value_network))
    assert all(0 < np.abs(array - before[name]).max() < 0.02 for name, array in model.get_state()["weights"].items())


def test_a_frozen_layer_stays_as_it_is():
    network = keras.Sequential([keras.Input((2, 3)), layers.Dense(4, trainable=False), layers.Dense(4)])
    before = network.get_weights()
    model = ppo2.learn(
        network=network, env=Noise(VECTORS), total_timesteps=16, nsteps=16, value_network="copy", preset=False
    )
    for trained in (network, model.value_network):
        assert list(map(np.array_equal, before, trained.get_weights())) == [True, True, False, False]


def test_a_named_value_network_shares_the_options_that_it_takes_and_loads():
    policy = policy_for("lstm", nlstm=3, value_network="lnlstm")
    policy.save("policy")
    assert policy.initial_state.shape == baselines.load("policy").initial_state.shape == (1, 12)


def test_a_model_that_keras_cannot_copy_is_explained():
    class WithoutConfig(keras.Model):
        def __init__(self, sizes):
            super().__init__()
            self.sizes, self.dense = sizes, layers.Dense(sizes.units)

        def call(self, x):
            return self.dense(x)

    with pytest.raises(UsageError, match="Give it a get_config method"):
        policy_for(WithoutConfig(SimpleNamespace(units=3)), value_network="copy")


def test_step_and_value_keep_their_batched_form():
    policy = policy_for("mlp", action_space=spaces.Discrete(3, start=-1))
    actions, values, state, neglogps = policy.step(np.zeros((300, 6)), S=None, M=None, other=1)
    assert (set(actions), values.shape, state) == ({-1, 0, 1}, (300,), None)
    np.testing.assert_allclose(neglogps, np.log(3), rtol=1e-6)
    assert policy.value(np.zeros((2, 3))).shape == (1,)
    assert policy_for("mlp", estimate_q=True).step(np.zeros((2, 3)))[1].shape == (1, 3)


def test_predict_takes_a_mask_and_explains_a_wrong_observation():
    policy = policy_for("mlp")
    actions, _ = policy.predict(np.ones((99, 2, 3)), action_mask=[1, 0, 1], deterministic=False)
    assert set(actions) == {0, 2}
    for wrong in (np.zeros(6), (np.zeros((2, 3)), {})):
        with pytest.raises(UsageError, match=r"Expected one observation of Box\[2, 3\]"):
            policy.predict(wrong)


def test_a_bare_policy_saves_and_loads():
    policy, inputs = policy_for("mlp", num_hidden=5), np.ones((1, 2, 3))
    policy.save("policy")
    assert baselines.load("policy").value(inputs) == policy.value(inputs)


def test_a_call_gives_tensors_that_train_the_policy():
    policy = policy_for("mlp", num_layers=1, num_hidden=4)
    with tf.GradientTape() as tape:
        pd, values = policy(tf.ones((2, 2, 3)))
        loss = pd.neglogp([0, 1]) + values
    gradients = tape.gradient(loss, policy.trainable_variables)
    assert len(gradients) == 6 and all(gradient.numpy().any() for gradient in gradients)
    np.testing.assert_allclose(values, policy.value(np.ones((2, 2, 3))), rtol=1e-6)


def test_discrete_observations_are_one_hot_from_their_start():
    assert ObservationEncoder(spaces.Discrete(3, start=5)).encode([7]).tolist() == [[0, 0, 1]]
    assert ObservationEncoder(spaces.MultiDiscrete([2, 3])).encode([[1, 0]]).tolist() == [[0, 1, 1, 0, 0]]
    with pytest.raises(UsageError, match="is outside Discrete"):
        ObservationEncoder(spaces.Discrete(3)).encode([-1])


@pytest.mark.parametrize(
    ("network", "space", "message"),
    [
        (lambda x: tf.nn.relu(x), VECTORS, r"raw tf\.\* function"),
        (lambda x: (x, x), VECTORS, "not one tensor"),
        ("cnn", VECTORS, "needs images"),
        ("cnn", spaces.Box(0, 255, (28, 28, 1), np.uint8), "too small .* Set pad to SAME"),
        (keras.Sequential([keras.Input((5,)), layers.Dense(2)]), VECTORS, r"observations of shape \(2, 3\)"),
    ],
)
def test_an_unusable_network_is_explained(network, space, message):
    with pytest.raises(UsageError, match=message):
        policy_for(network, space)
