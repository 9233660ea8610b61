"""A model is a value, and can be looked into."""

import copy
import gc
import operator
import pickle
import random
import weakref
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats
from tensorflow.python.eager.context import context

import baselines
from baselines import UsageError
from baselines.common import models
from baselines.common.policies import build_policy
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import keras, tf
from tests.contract.subjects import learn
from tests.envs import Noise
from tests.forks import Command
from tests.support import flat_weights

layers = keras.layers
VECTOR, WARMTH = spaces.Box(-1, 1, (3,)), spaces.Box(10, 30, (1,))
OBS = np.random.default_rng(0).uniform(-1, 1, (5, 3))


def subclassed():
    class Net(keras.Model):
        def __init__(self, units):
            super().__init__()
            self.gain, self.stack = 2, [layers.BatchNormalization(), layers.Dense(units)]

        def call(self, x):
            return tf.sin(self.gain * self.stack[1](self.stack[0](x)))

    return Net(4)


def functional():
    def bent(x):
        return tf.sin(x)

    inputs, twice = keras.Input((3,)), layers.Dense(3, bent, kernel_regularizer=lambda w: tf.reduce_sum(w))
    inner = keras.Sequential([layers.Lambda(lambda x: tf.cos(x)), subclassed()])
    return keras.Model(inputs, inner(inputs + twice(twice(inputs))))


def holding_its_layers():
    dense = layers.Dense(4, "tanh")
    return lambda x: 2 * dense(x)


def registered():
    @models.register("sines")
    def sines(width: int = 4):
        return lambda x: keras.ops.sin(layers.Dense(width)(x))

    return "sines"


@pytest.fixture(scope="module")
def custom_models():
    """Weights are moved, so that none is what a new layer would have."""
    rng, env = np.random.default_rng(0), VecNormalize(DummyVecEnv([lambda: Noise(VECTOR, WARMTH)]))
    env.ob_rms.update(OBS)
    made = [build_policy(env, make(), "copy")() for make in (subclassed, functional, holding_its_layers, registered)]
    made.append(build_policy(env, (layers.Dense(2), layers.GRUCell(2)))())
    made.append(learn("sac", None, env, 0, keywords={"network": subclassed()}))
    for variable in (variable for model in made for variable in model.weights.values()):
        variable.assign_add(rng.uniform(0, 0.3, variable.shape).astype(np.float32))
    yield made
    del models._factories["sines"]


def test_a_copy_acts_alike_and_shares_no_weight(custom_models):
    for model in custom_models:
        other = copy.copy(copy.deepcopy(model))
        np.testing.assert_equal(other.inspect(OBS), model.inspect(OBS))
        assert not set(map(id, other.weights.values())) & set(map(id, model.weights.values()))


def test_a_pickle_acts_alike_in_a_process_that_knows_none_of_its_code(custom_models):
    Path("sent").write_bytes(pickle.dumps((custom_models, OBS)))
    program = """
import pickle, numpy
models, obs = pickle.load(open("sent", "rb"))
numpy.save("found", [(found.mean[:, 0], found.value) for found in (model.inspect(obs) for model in models)])
"""
    with Command(program=program) as process:
        process.finish()
    expected = [(found.mean[:, 0], found.value) for found in (model.inspect(OBS) for model in custom_models)]
    np.testing.assert_allclose(np.load("found.npy"), expected, rtol=1e-5)


def test_copies_in_a_callback_stay_as_they_were_and_leave_the_run_as_it_is():
    def train(**options):
        env = VecNormalize(DummyVecEnv([lambda: Noise(VECTOR, WARMTH)]))
        return learn("ppo2", None, env, 64, keywords={"network": subclassed()}, **options)

    kept = []
    model = train(callbacks=[lambda status: kept.append((copy.deepcopy(status.model), status.model.predict(OBS)[0]))])
    opponent, actions = kept[0]
    assert np.array_equal(opponent.predict(OBS)[0], actions) and not np.allclose(model.predict(OBS)[0], actions)
    assert np.array_equal(flat_weights(model), flat_weights(train()))


def test_loading_and_copying_move_no_generator_and_building_reseeds_none(custom_models):
    def draws_after(work, seed=0):
        keras.utils.set_random_seed(seed)
        work()
        return random.random(), np.random.rand(), float(tf.random.uniform(())), float(keras.random.uniform(()))

    own, named = custom_models[0], custom_models[3]
    named.save("model")
    sent = pickle.dumps(own)
    untouched = draws_after(lambda: None)
    assert draws_after(lambda: (baselines.load("model"), copy.deepcopy(own))) == untouched
    assert draws_after(lambda: pickle.loads(sent)) == untouched  # noqa: S301
    build = build_policy(Noise(VECTOR), "mlp", num_layers=0)
    assert all(map(operator.ne, draws_after(build), draws_after(build, seed=1)))


def test_inspect_gives_a_gaussian_policy_in_the_envs_units():
    env = VecNormalize(DummyVecEnv([lambda: Noise(VECTOR, WARMTH)]), epsilon=0)
    env.ob_rms.mean, env.ob_rms.var, env.ret_rms.var = np.full(3, 0.5), np.full(3, 4.0), np.array(49.0)
    model = build_policy(env, "mlp", num_layers=0)()
    model.pdtype.head.set_weights([np.array([[1], [0], [0]]), np.zeros(1)])
    model.pdtype.logstd.assign([[np.log(0.3)]])
    model.value_head.set_weights([np.array([[0], [1], [0]]), np.ones(1)])
    found = model.inspect([0.9, 0, 0], action=[25])  # the network sees 0.2 and -0.25
    np.testing.assert_allclose([found.mean, found.std], [[22], [3]], rtol=1e-6)
    np.testing.assert_allclose([found.value, found.log_prob], [7 * 0.75, stats.norm(22, 3).logpdf(25)], rtol=1e-5)
    assert found.q_values is found.probabilities is None
    assert model.inspect(OBS).mean.shape == (5, 1) and model.inspect(OBS).log_prob is None


def test_inspect_gives_the_probabilities_of_choices_under_a_mask():
    model = build_policy(Noise(VECTOR, spaces.Discrete(3, start=4)), "mlp", estimate_q=True, num_layers=0)()
    model.pdtype.head.set_weights([np.zeros((3, 3)), np.log([1, 4, 3])])
    model.value_head.set_weights([np.zeros((3, 3)), np.array([8, 100, 4])])
    found = model.inspect(OBS[0], 6, action_mask=[1, 0, 1])
    np.testing.assert_allclose([found.probabilities, found.q_values], [[0.25, 0, 0.75], [8, 100, 4]], rtol=1e-6)
    np.testing.assert_allclose([found.value, found.log_prob], [5, np.log(0.75)], rtol=1e-6)
    for wrong in (3, 7, 4.5, [4, 5], "left"):
        with pytest.raises(UsageError, match=r"Give one action of Discrete\(3, start=4\)"):
            model.inspect(OBS[0], wrong)


def test_the_density_of_a_squashed_policy_sums_to_1_over_the_envs_bounds():
    actions = np.linspace(10, 30, 2001)[1:-1, None]
    model = learn("sac", None, Noise(VECTOR, WARMTH), 0)
    found = model.inspect(np.zeros((len(actions), 3)), actions)
    assert np.exp(found.log_prob).sum() * 0.01 == pytest.approx(1, abs=0.01)
    assert found.q_values.shape == (len(actions), 2) and found.mean[0] == 20


@pytest.mark.xla
def test_a_dropped_model_is_freed_and_the_next_run_compiles_nothing():
    def after_a_run(seed, **keywords):
        model = learn("ppo2", None, Noise(VECTOR), 32, seed, {"num_layers": 0, **keywords})
        weights, held = flat_weights(model), [weakref.ref(x) for x in (model.agent, *model.weights.values())]
        del model
        gc.collect()
        gc.collect()  # traced functions are released by finalisers
        assert not any(reference() is not None for reference in held)
        return weights, set(context().list_function_names())

    def compiled(names):
        return {name for name in names if name.startswith("baselines_")}

    (first, names), (second, later_names) = after_a_run(0), after_a_run(1)
    assert compiled(names) and later_names <= names and not np.array_equal(first, second)
    other, other_names = after_a_run(0, vf_coef=0)  # a constant of the program
    assert compiled(other_names) > compiled(names) and not np.array_equal(other, first)
