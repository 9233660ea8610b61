"""Envs that come with another package's normaliser."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

import baselines
from baselines._training import setup
from baselines.common.vec_env import DummyVecEnv, SubprocVecEnv
from tests import toy
from tests.contract.subjects import learn
from tests.entrance import look_alikes
from tests.envs import Counter
from tests.support import episodes_in, flat_weights, stop_at

RAW = np.array([[990], [1000], [1002], [1005], [1100]], np.float32)


class Far(Counter):
    """Shows 1,000 to 1,005, and keeps what it was given. Its return is 5."""

    def __init__(self):
        super().__init__(5, offset=1000, action_space=gymnasium.spaces.Box(-1, 1, (1,)))


def normalized():
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(Far())))


def clipped():
    env = wrappers.NormalizeObservation(Far())
    env = wrappers.TransformObservation(env, lambda obs: np.clip(obs, -3, 3), env.observation_space)
    return wrappers.RecordEpisodeStatistics(wrappers.ClipReward(wrappers.NormalizeReward(env), -0.1, 0.1))


def vector():
    env = wrappers.vector.NormalizeReward(wrappers.vector.NormalizeObservation(SyncVectorEnv([Far] * 2)))
    return wrappers.vector.RecordEpisodeStatistics(env)


def statistics_of(env):
    if hasattr(env, "get_attr"):
        return env.get_attr("obs_rms")[0]
    return env.obs_rms if hasattr(env, "obs_rms") else statistics_of(env.env)


KINDS = {
    "gymnasium": (normalized, np.inf),
    "clipped": (clipped, 3),
    "in workers": (lambda: SubprocVecEnv([clipped] * 2, context="fork", in_series=2), 3),
    "vector": (vector, np.inf),
    "stable-baselines3": (lambda: look_alikes.VecNormalize([Far] * 2, clip_obs=4.0), 4),
}


def train(env, folder, **options):
    return toy.train(folder, env, 120, nsteps=12, **options)


@pytest.mark.parametrize(("alg", "kind"), [*(("toy", kind) for kind in KINDS), ("sac", "gymnasium")])
def test_true_returns_are_logged_and_the_model_takes_raw_observations(alg, kind):
    make, clip = KINDS[kind]
    env = make()
    train(env, "run") if alg == "toy" else learn(alg, "run", env, 120, keywords={"learning_starts": 120 - 8})
    assert set(episodes_in("run")["0.0.monitor.csv"]) == {(5, 5)}

    model, rms = baselines.load("run"), statistics_of(env)
    inputs = model.spec.encode_raw(RAW)[0]
    np.testing.assert_allclose(inputs, np.clip((RAW - rms.mean) / np.sqrt(rms.var + 1e-8), -clip, clip), atol=1e-3)
    assert rms.mean == pytest.approx(1002, abs=0.5)

    bare = Far()
    baselines.evaluate(model, bare, 1)
    assert baselines.evaluate(model, env, 2).returns.tolist() == [5, 5]
    played = (env.get_attr("actions") if kind == "in workers" else [_first(env).actions])[0]
    np.testing.assert_allclose(played[-5:], bare.actions, atol=1e-6)
    assert (statistics_of(env).mean, statistics_of(env).count) == (rms.mean, rms.count)
    env.close()


def _first(env):
    inner = env.venv if hasattr(env, "venv") else env.unwrapped
    return inner.envs[0].unwrapped if hasattr(inner, "envs") else inner


@pytest.mark.parametrize("make", [lambda: DummyVecEnv([clipped] * 2), vector])
def test_a_resume_is_exact(make, capsys):
    unbroken = train(make(), "unbroken")
    train(make(), "run", callbacks=[stop_at(30)], eval_env=normalized)
    resumed = train(make(), "run", resume=True, eval_env=normalized)
    np.testing.assert_array_equal(flat_weights(resumed), flat_weights(unbroken))
    np.testing.assert_array_equal(resumed.predict(RAW)[0], unbroken.predict(RAW)[0])
    assert "inexact" not in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["gymnasium", "stable-baselines3"])
def test_a_loaded_model_gives_the_env_its_statistics(kind):
    first, second = KINDS[kind][0](), KINDS[kind][0]()
    train(first, "run")
    toy.train(None, second, 0, load_path="run")
    np.testing.assert_equal(vars(statistics_of(second)), vars(statistics_of(first)))


def test_the_export_normalises():
    tf = pytest.importorskip("tensorflow")
    model = train(clipped(), None)
    baselines.export(model, "policy", format="savedmodel")
    outputs = tf.saved_model.load("policy").signatures["serving_default"](tf.constant(RAW))
    np.testing.assert_allclose(next(iter(outputs.values())), model.predict(RAW)[0], atol=1e-5)


def test_a_run_that_began_without_the_statistics_goes_on_without_them(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(setup, "with_adopted_normalizer", lambda venv, saved_model: venv)
        unbroken = train(normalized(), "unbroken")
        train(normalized(), "run", callbacks=[stop_at(30)])
    resumed = train(normalized(), "run", resume=True)
    np.testing.assert_array_equal(resumed.predict(RAW - 1000)[0], unbroken.predict(RAW - 1000)[0])


def test_a_normalisation_that_a_model_cannot_repeat_is_left_to_the_env():
    with pytest.warns(UserWarning, match="because of FrameStackObservation"):
        model = train(wrappers.FrameStackObservation(normalized(), 2), "run")
    assert model.spec.encode_raw(RAW[:2])[0].tolist() == [RAW[:2].tolist()]
    assert set(episodes_in("run")["0.0.monitor.csv"]) == {(5, 5)}


@pytest.mark.parametrize("make", [normalized, clipped])
def test_ours_takes_the_place_of_a_normaliser_inside_a_registered_env(make, monkeypatch, capsys):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", gymnasium.envs.registration.EnvSpec("Mine-v0", make))
    unbroken = train("Mine-v0", "unbroken")
    train("Mine-v0", "run", callbacks=[stop_at(30)])
    train("Mine-v0", "run", resume=True)
    model = baselines.load("run")
    np.testing.assert_array_equal(flat_weights(model), flat_weights(unbroken))
    assert "inexact" not in capsys.readouterr().out
    assert model.spec.normalizer.ob_rms.mean == pytest.approx(1002, abs=0.5)
    assert model.make_env().reset()[0].tolist() == [1000]

    envs = [Far(), model.make_env(), gymnasium.make("Mine-v0")]
    for env in envs:
        baselines.evaluate(model, env, 1)
        np.testing.assert_allclose(env.unwrapped.actions, envs[0].actions, atol=1e-6)
    with pytest.raises(ValueError, match="normalize is off, but the env has a normaliser"):
        train("Mine-v0", None, normalize=False)


def test_normalize_standardises_a_vec_env_in_very_small_units():
    env = DummyVecEnv([lambda: wrappers.TransformObservation(Counter(), lambda obs: obs * 1e-7, None)])
    inputs = train(env, None, normalize=True).spec.encode_raw(np.float32([[0], [1e-7], [2e-7]]))[0]
    np.testing.assert_allclose(inputs.ravel(), [-(1.5**0.5), 0, 1.5**0.5], atol=0.03)
