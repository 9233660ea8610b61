import copy
import inspect
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, run
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.her import learn
from baselines.her.experiment.config import DEFAULT_PARAMS
from baselines.kit import keras
from tests.her.envs import Point
from tests.her.support import POINT, batches_in, collect, train
from tests.support import flat_weights, read_rows


def shapes(model):
    return [w.shape for name, w in model.get_state()["weights"].items() if name.startswith("actor") and w.ndim == 2]


def test_every_default_parameter_is_a_keyword_with_that_default():
    defaults = {name: inspect.signature(learn).parameters[name].default for name in DEFAULT_PARAMS}
    assert defaults == DEFAULT_PARAMS | {"max_u": None, "n_cycles": None, "bc_loss": None}


def test_keywords_flags_and_override_params_do_the_same():
    stock = copy.deepcopy(DEFAULT_PARAMS)
    params = {"hidden": 5, "layers": 2, "batch_size": 6, "n_batches": 3, "lr": 0.1, "gamma": 0.5, "n_test_rollouts": 0}
    params |= {"replay_strategy": "none"}
    (batches,), by_keyword = batches_in(**params)
    assert batches.r.shape == (3, 6) and shapes(by_keyword) == [(4, 5), (5, 5), (5, 2)]
    written = json.loads(Path("run/params.json").read_text())
    assert (written["Q_lr"], written["pi_lr"], by_keyword.settings["gamma"]) == (0.1, 0.1, 0.5)

    flags = ["--env_type=robotics", *(f"--{name}={value}" for name, value in params.items())]  # no preset's changes
    by_flag = run.main(["--alg=her", f"--env={POINT}", "--num_timesteps=12", "--seed=0", "--num_env=1", *flags])
    for other in (by_flag, train(steps=12, Q_lr=0.5, override_params=params)):
        assert np.array_equal(flat_weights(other), flat_weights(by_keyword))
    assert stock == DEFAULT_PARAMS


def test_gamma_follows_the_step_limit_and_an_edited_default_counts(monkeypatch):
    monkeypatch.setitem(DEFAULT_PARAMS, "polyak", 0.5)
    settings = train(steps=0).settings
    assert (settings["gamma"], settings["polyak"]) == (1 - 1 / 12, 0.5)


def test_an_env_with_no_step_limit_trains_on_its_unfinished_episode():
    with pytest.warns(UserWarning, match="no step limit"):
        batches, model = batches_in(Point(), 100, collect)
    assert len(batches) == 2 and model.settings["gamma"] == 0.98
    assert read_rows("run/progress.csv")[0]["train/episode"] == "0"


def test_reward_scale_reaches_the_recomputed_rewards():
    env = make_vec_env(POINT, None, 1, 0, reward_scale=3, flatten_dict_observations=False)
    assert batches_in(env, run=collect)[0][0].r.min() == -3


@pytest.mark.parametrize(("max_u", "expected"), [(None, [[0, -1], [5, 1], [10, 3]]), (2, [[0, -1], [0, 0], [2, 2]])])
def test_actions_span_the_bounds_or_max_u(max_u, expected):
    env = Point(action_space=spaces.Box(np.float32([0, -1]), np.float32([10, 3])))
    model, obs = train(env, 0, max_u=max_u), env.reset()[0]
    for bias, action in zip((-20, 0, 20), expected, strict=True):
        state = model.get_state()
        state["weights"] |= {"actor.2": np.zeros((8, 2), "f"), "actor.3": np.full(2, bias, "f")}
        model.set_state(state)
        assert model.predict(obs)[0].tolist() == model.step(obs)[0].tolist() == action


def test_another_network_is_the_torso():
    def network(inputs):
        return keras.layers.Dense(7, "tanh")(inputs)

    model = collect(network=network, layers=3, hidden=256, save_path="saved")
    assert shapes(model) == [(4, 7), (7, 2)]
    assert np.array_equal(flat_weights(baselines.load("saved", network=network)), flat_weights(model))


@pytest.mark.parametrize(("flags", "units"), [([], 64), (["--hidden=256"], 256), (["--env_type=robotics"], 256)])
def test_the_presets_width_gives_way_to_the_callers(flags, units):
    model = run.main(["--alg=her", f"--env={POINT}", "--num_timesteps=0", *flags])
    assert shapes(model)[1] == (units, units)


def test_a_keras_optimizer_keeps_its_rate_and_batch_statistics_move():
    network = keras.Sequential([keras.layers.Dense(4), keras.layers.BatchNormalization()])
    keywords = {"network": network, "layers": 3, "hidden": 256, "optimizer": keras.optimizers.SGD(0.0)}
    weights = train(**keywords).get_state()["weights"]
    for name in ("actor", "critic"):
        assert not weights[f"{name}.7"].any() and weights[f"{name}.4"].any()  # the last bias, and the moving mean


def test_an_image_in_the_observation_reaches_the_network_as_pixels():
    space = spaces.Dict({**Point.observation_space, "observation": spaces.Box(0, 255, (8, 8, 1), np.uint8)})
    image = np.full((8, 8, 1), 250, np.uint8)
    env = gymnasium.wrappers.TransformObservation(Point(), lambda obs: obs | {"observation": image}, space)
    (batches,), model = batches_in(env, horizon=12)
    inputs = model.inputs(batches.o, batches.ag, batches.g)
    assert (inputs[..., :64] == 250).all() and np.abs(inputs[..., 64:]).max() <= 5
    assert model.step(env.reset()[0])[0] == pytest.approx(model.predict(env.observation(env.env.observe()))[0])


class Unjudged(Point):
    compute_reward = None


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"override_params": {"hiden": 3}}, "option 'hiden'. Did you mean hidden"),
        ({"override_params": {"polyak": 2}}, "polyak must be a number from 0 to 1"),
        ({"replay_strategy": "futur"}, "replay_strategy must be 'future' or"),
        ({"network_class": "os:mkdir"}, "Nothing uses the option 'network_class'"),
        ({"network": "cnn"}, "only shapes the network mlp"),
        ({"network": "lstm", "layers": 3, "hidden": 256}, "recurrent"),
        ({"num_hidden": 9}, "hidden is 8, but num_hidden"),
        ({"bc_loss": 1}, "bc_loss needs demonstrations"),
        ({"q_filter": 1}, "q_filter"),
        ({"demo_file": "demo.npz"}, "demo_batch_size is 128"),
        ({"buffer_size": 1e13}, "GB.*Set buffer_size"),
        ({"save_path": __file__}, "Name a folder"),
        ({"env": "Pendulum-v1"}, "needs a goal env"),
        ({"env": Unjudged()}, "compute_reward"),
        ({"env": Point(), "rollout_batch_size": 2}, "there are 1 envs"),
        ({"env": Point(action_space=spaces.Discrete(2))}, "her needs Box actions"),
        ({"env": Point(action_space=spaces.Box(-np.inf, 1, (2,)))}, "her needs finite action bounds"),
        ({"env": VecNormalize(DummyVecEnv([Point]))}, "Leave out VecNormalize"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(keywords, message):
    with pytest.raises(UsageError, match=message):
        train(horizon=12, **keywords)
    assert not Path("run").exists()


def test_a_keyword_counts_even_where_it_equals_its_default():
    collect(steps=4, lr=1e-4, Q_lr=1e-3)
    params = json.loads(Path("run/params.json").read_text())
    assert (params["Q_lr"], params["pi_lr"]) == (1e-3, 1e-4)
