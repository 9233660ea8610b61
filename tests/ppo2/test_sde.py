"""gSDE: its density, its gradient, when it redraws, and that its models do all that others do."""

import functools

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import baselines
from baselines import UsageError, a2c, kit, ppo2
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import keras, tf
from baselines.kit.testing import Contract
from tests.a2c.updates import skip_updates
from tests.envs import Endless, Noise
from tests.ppo2.updates import CONTINUOUS, OBSERVATIONS, make_model
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import TINY

OBS = np.random.default_rng(0).standard_normal((6, 3), np.float32)


def learn(env, steps, **keywords):
    return ppo2.learn(env=env, total_timesteps=steps, seed=0, log_path="run", **TINY | {"use_sde": True} | keywords)


def test_known_answers():
    model = make_model(spaces.Box(-1, 1, (1,)), spaces.Box(-9, 9, (2,)), use_sde=True, num_layers=0)
    head = model.policy.policy_head
    head.head.dense.set_weights([np.array([[0.5], [0.0]]), np.array([-1.0])])
    head.logstd.assign(np.log([[1.0], [0.5], [np.sqrt(3)]]))
    found = model.inspect([3, -4], [4.5])  # the variance is 9 + 4 + 3, and the action one deviation from the mean
    assert (found.mean[0], found.std[0], found.log_prob) == pytest.approx((0.5, 4, -2.805233))
    assert model.policy.distribution(tf.constant([[3.0, -4.0]])).entropy().numpy()[0] == pytest.approx(2.805233)
    head.logstd.assign(np.full((3, 1), -30.0))
    assert model.inspect([3, -4]).std[0] == pytest.approx(1e-3)


@pytest.fixture(scope="module")
def model():
    return make_model(use_sde=True, sde_sample_freq=None, value_network="shared")


def test_density_and_entropy_match_a_naive_twin(model):
    policy, actions = model.policy, OBS[:, :2]
    sigma, (kernel, bias) = np.exp(policy.policy_head.logstd), policy.policy_head.head.dense.get_weights()
    pd, _ = policy(OBS)
    for row, features in enumerate(policy.policy_network(OBS).numpy()):
        log_p = entropy = 0
        for j in range(2):
            variance = sum(phi**2 * sigma[i, j] ** 2 for i, phi in enumerate([*features, 1])) + 1e-6
            error = actions[row, j] - features @ kernel[:, j] - bias[j]
            log_p += np.log(np.exp(-(error**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance))
            entropy += np.log(2 * np.pi * np.e * variance) / 2
        np.testing.assert_allclose([pd.logp(actions)[row], pd.entropy()[row]], [log_p, entropy], rtol=1e-5)


def test_no_gradient_reaches_the_features_through_the_noise(model):
    policy, actions = model.policy, OBS[:, :2]
    torso, logstd = kit.variables_of(policy.policy_network), policy.policy_head.logstd
    with tf.GradientTape(persistent=True) as tape:
        pd, _ = policy(OBS)
        entropy, neglogp = pd.entropy(), pd.neglogp(actions)
        with_fixed_std = 0.5 * tf.square((actions - pd.mean) / pd.std.numpy())
    assert not kit.flatten(tape.gradient(entropy, torso, unconnected_gradients="zero")).numpy().any()
    found, wanted = (kit.flatten(tape.gradient(loss, torso)).numpy() for loss in (neglogp, with_fixed_std))
    assert wanted.any() and found == pytest.approx(wanted, abs=1e-5)
    # Each row's entropy grows by 1 if all log sigmas of an action do.
    assert tape.gradient(entropy, logstd).numpy().sum(axis=0) == pytest.approx([len(OBS)] * 2, rel=1e-4)


def test_samples_of_predict_and_of_rollouts_have_the_density_that_inspect_gives():
    model = make_model(use_sde=True, sde_sample_freq=1)
    head, obs = model.policy.policy_head, np.tile(OBS[0], (4000, 1))
    head.logstd.assign(head.logstd - 3)  # so that none is clipped
    found, noise = model.inspect(OBS[0]), head.draw_noise(np.random.default_rng(0), (1, len(obs)))
    model.policy.refresh()
    model.policy.rng = np.random.default_rng(0)
    for samples in (model.predict(obs, deterministic=False)[0], model.policy.outputs(obs) + noise[0]):
        assert samples.mean(axis=0) == pytest.approx(found.mean, abs=0.01)
        assert samples.std(axis=0) == pytest.approx(found.std, rel=0.05)


def test_rollout_noise_matches_a_naive_twin(model):
    head, twin_rng = model.policy.policy_head, np.random.default_rng(1)
    outputs, noise = model.policy.graph_outputs(OBS), head.draw_noise(np.random.default_rng(1), (5, len(OBS)))
    matrices = [np.exp(head.logstd) * twin_rng.standard_normal((9, 2), np.float32) for _ in OBS]
    wanted = [row[:2] + np.append(row[2:], 1) @ matrix for row, matrix in zip(outputs, matrices, strict=True)]
    for t in range(5):
        np.testing.assert_allclose(outputs + noise[t], wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("vector", "freq", "redraws"),
    [(DummyVecEnv, None, []), (DummyVecEnv, 3, [3, 6]), (SyncVectorEnv, 3, [3, 6])],  # the last spends steps on resets
)
def test_each_env_keeps_its_own_noise_until_it_is_due(monkeypatch, vector, freq, redraws):
    given = skip_updates(monkeypatch)
    env = vector([functools.partial(Endless, length, spaces.Box(-1, 1, (1,))) for length in (2, 5)])
    learn(env, 32, nsteps=8, sde_sample_freq=freq)
    samples = np.array([batch.samples.reshape(8, 2) for batch, *_ in given])  # [rollout, time, env], all of one state
    for own in samples.swapaxes(1, 2).reshape(4, 8):
        assert list(np.flatnonzero(np.diff(own)) + 1) == redraws
    assert len(np.unique(samples)) == 4 * (len(redraws) + 1)


def test_noise_hold_skips_that_share_of_the_draws(monkeypatch):
    given = skip_updates(monkeypatch)
    learn(Endless(action_space=spaces.Box(-1, 1, (1,))), 2000, nsteps=2000, sde_sample_freq=2, noise_hold=0.75)
    redraws = np.flatnonzero(np.diff(given[0][0].samples[:, 0])) + 1
    assert not (redraws % 2).any() and len(redraws) == pytest.approx(250, abs=40)


@pytest.mark.parametrize(("units", "gain"), [(2, 1e-3), (300, 100.0)])
def test_the_noise_starts_at_one_whatever_the_features(monkeypatch, units, gain):
    given = skip_updates(monkeypatch)
    network = keras.Sequential([kit.orthogonal_dense(units, gain, activation="relu")])
    env, small = Noise(OBSERVATIONS, CONTINUOUS), {"preset": False, "nsteps": 32, "normalize_observations": True}
    model = ppo2.learn(env=env, network=network, total_timesteps=32, use_sde=True, log_path="run", **small)
    assert np.mean(model.inspect(given[0][0].obs).std ** 2) == pytest.approx(1, rel=1e-3)


def test_a_state_whose_features_are_zero_is_explored(monkeypatch):
    given = skip_updates(monkeypatch)
    learn(Endless(action_space=CONTINUOUS), 512, nsteps=256, sde_sample_freq=1, normalize=True)
    batch = given[1][0]
    assert not batch.obs.any() and batch.samples.std() == pytest.approx(1, abs=0.1)


def test_a_recurrent_policy_acts_in_numpy_as_likely_as_training_thinks(monkeypatch):
    given, small = skip_updates(monkeypatch), {"preset": False, "nsteps": 16, "nlstm": 4, "value_network": "copy"}
    env = Noise(OBSERVATIONS, CONTINUOUS)
    policy = ppo2.learn(env=env, network="lstm", total_timesteps=32, use_sde=True, log_path="run", **small).policy
    (first, *_), (second, *_) = given
    state = first.states[:, : policy.state_width]
    assert policy.mirror is not None and state.any()
    for found, wanted in zip(policy.outputs(first.obs, state), policy.graph_outputs(first.obs, state), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    pd, _ = policy(second.obs, second.states[:1], second.starts)
    np.testing.assert_allclose(pd.neglogp(second.samples), second.old_neglogps, rtol=1e-4)


@unoptimized_graphs()
def test_it_resumes_loads_and_exports(tmp_path):
    contract = Contract(ppo2.learn, tmp_path, 128, env="Pendulum-v1", use_sde=True, sde_sample_freq=5, **TINY)
    contract.check_resuming()
    assert contract.model.policy.mirror is not None
    loaded = baselines.load(tmp_path / "unbroken")
    np.testing.assert_equal(loaded.inspect(OBS, OBS[:, :1]), contract.model.inspect(OBS, OBS[:, :1]))
    baselines.export(loaded, "policy.onnx")  # which checks the file against predict
    started = ppo2.learn(env="Pendulum-v1", total_timesteps=0, load_path=tmp_path / "unbroken")
    np.testing.assert_equal(started.get_state()["weights"], loaded.get_state()["weights"])
    with pytest.raises(UsageError, match="doesn't fit"):
        a2c.learn(env="Pendulum-v1", total_timesteps=0, load_path=tmp_path / "unbroken")


def test_ranks_stay_in_step():
    run_on_two_ranks("tests.ppo2.sde_ranks")
    np.testing.assert_array_equal(np.load("weights-0.npy"), np.load("weights-1.npy"))


@pytest.mark.parametrize(
    ("actions", "keywords", "message"),
    [
        (spaces.Discrete(2), {}, "use_sde needs Box actions.*Leave it out"),
        (spaces.Tuple([CONTINUOUS]), {}, "use_sde needs Box actions"),
        (CONTINUOUS, {"noise_hold": 0.5, "sde_sample_freq": None}, "noise_hold has no draw to skip"),
        (CONTINUOUS, {"sde_sample_freq": 33}, "exceeds nsteps=32"),
        (CONTINUOUS, {"use_sde": False, "sde_sample_freq": 4}, "Set use_sde too"),
    ],
)
def test_what_would_have_no_effect_is_refused(tmp_path, actions, keywords, message):
    with pytest.raises(UsageError, match=message):
        learn(Noise(OBSERVATIONS, actions), 32, **keywords)
    assert not (tmp_path / "run").exists()


def test_a_model_without_it_cannot_gain_it():
    plain = ppo2.learn(env="Pendulum-v1", total_timesteps=0, **ppo2.defaults.mujoco())
    with pytest.raises(UsageError, match="trained without use_sde"):
        ppo2.learn(env="Pendulum-v1", total_timesteps=0, load_path=plain, use_sde=True)
