import functools
import shutil

import numpy as np
import pytest

import baselines
from baselines import UsageError, deepq, kit, ppo2, pretrain, run, sac
from baselines.kit import keras
from baselines.kit.testing import Contract
from tests.a2c.updates import skip_updates
from tests.pixels.envs import TINY
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import short_runs  # noqa: F401
from tests.support import read_rows

OF_PPO = {"env": "Speckles-v0", "nsteps": 16, "nminibatches": 1, "noptepochs": 2, "seed": 0}
OF_REPLAY = {"env": "Speckles-v0", "total_timesteps": 16, "learning_starts": 8, "batch_size": 4, "train_freq": 4}
RUNS = {
    "ppo2": functools.partial(ppo2.learn, total_timesteps=16, value_network="copy", **OF_PPO),
    "deepq": functools.partial(deepq.learn, target_network_update_freq=4, hiddens=[], dueling=False, **OF_REPLAY),
    "sac": functools.partial(sac.learn, env_kwargs={"continuous": True}, num_critics=1, **OF_REPLAY),
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """Its seed is no other run's, so that no network starts with its weights by itself."""
    folder = tmp_path_factory.mktemp("pretrained")
    player = ppo2.learn(env="Speckles-v0", network="pixel_cnn", total_timesteps=0, **TINY)
    baselines.record(player, folder / "data.npz", episodes=2, seed=0, random_actions=1)
    small = {"total_timesteps": 2, "batch_size": 4, "latent_size": 4, "hidden_size": 4, "seed": 1}
    pretrain.learn(data=folder / "data.npz", log_path=folder / "encoder", **small | TINY)
    return folder / "encoder"


@pytest.fixture(scope="module")
def expected(encoder):
    return kernels(baselines.load(encoder).encoder)


def kernels(*things):
    return [weight.numpy() for weight in kit.weights_of(*things) if len(weight.shape) == 4]


def is_copies_of(model, expected):
    found = kernels(model.layers)
    assert len(found) == 2 * len(expected)  # with a value network or a target
    return all((own == other).all() for own, other in zip(found, 2 * expected, strict=True))


def kernels_that_ppo_trains(model):
    return sum(len(variable.shape) == 4 for variable in model.agent.optimizer.variables)


def test_every_copy_starts_from_the_encoder_and_is_fine_tuned_also_within_a_dict(encoder, expected):
    model = RUNS["ppo2"](env_kwargs={"in_dict": True}, encoder_path=encoder, total_timesteps=0)
    assert is_copies_of(model, expected) and kernels_that_ppo_trains(model) == 4


@pytest.mark.parametrize("alg", ["deepq", "sac"])
def test_a_frozen_encoder_keeps_its_bits_and_the_model_loads_without_it(alg, encoder, expected):
    shutil.copytree(encoder, "own")
    model = RUNS[alg](encoder_path="own", freeze_encoder=True, weight_decay=0.1, seed=0, log_path="run")
    shutil.rmtree("own")
    assert is_copies_of(model, expected)
    np.testing.assert_equal(baselines.load("run").get_state()["weights"], model.get_state()["weights"])


def test_the_command_resumes_a_frozen_run_whose_encoder_is_gone_and_it_stays_frozen_later(encoder, expected):
    shutil.copytree(encoder, "own")
    flags = ["--alg=ppo2", "--env=Speckles-v0", "--nsteps=16", "--nminibatches=1", "--noptepochs=2", "--seed=0"]
    run.main([*flags, "--encoder_path=own", "--freeze_encoder", "--num_timesteps=16", "--log_path=run"])
    shutil.rmtree("own")
    resumed = run.main(["--resume", "--num_timesteps=32", "--log_path=run"])
    assert resumed.agent.optimizer.steps == 4
    later = ppo2.learn(load_path="run", total_timesteps=16)
    np.testing.assert_equal(kernels(later.layers), expected)
    assert kernels_that_ppo_trains(later) == 0


def test_a_users_own_network_gets_its_encoder_and_floats_stay_raw():
    def network(images):
        return keras.layers.Dense(4)(keras.layers.Flatten()(keras.layers.Conv2D(2, 3)(images)))

    floats = {"env": "Speckles-v0", "env_kwargs": {"floats": True}, "total_timesteps": 0}
    own = pretrain.learn(network=network, latent_size=4, hidden_size=4, seed=1, save_path="own", **floats)
    model = RUNS["ppo2"](network=network, encoder_path="own", **floats)
    assert is_copies_of(model, kernels(own.encoder)) and not model.spec.normalizes_observations
    with pytest.raises(UsageError, match="raw images of floats"):
        RUNS["ppo2"](network=network, encoder_path="own", normalize=True, **floats)
    with pytest.raises(UsageError, match="Pass the network that it was pre-trained with"):
        RUNS["ppo2"](encoder_path="own", **floats)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"frame_stack": 2}, "learned from 14x14x3 images from 0 to 255, and the env has 14x14x6"),
        ({"env": "CartPole-v1"}, "encoder_path is for observations with images"),
        ({"network": "cnn_grid"}, "other convolutions than this network. Leave out network"),
        ({"strides": [2, 1]}, "other convolutions"),
        ({"encoder_path": "nowhere"}, "nowhere"),
        ({"load_path": "any"}, "load_path has convolutions of its own"),
    ],
)
def test_an_encoder_that_doesnt_fit_is_refused_before_training(encoder, keywords, message, tmp_path):
    with pytest.raises((UsageError, FileNotFoundError), match=message):
        RUNS["ppo2"](**{"encoder_path": encoder, "log_path": "run"} | keywords)
    assert not (tmp_path / "run").exists()


def test_a_policy_is_no_encoder():
    RUNS["ppo2"](network="pixel_cnn", total_timesteps=0, **TINY).save("policy")
    with pytest.raises(UsageError, match=r"is a model of ppo2\. Use load_path"):
        RUNS["ppo2"](encoder_path="policy")


@pytest.mark.parametrize("method", ["cpc", "stdim", "pixel_control"])
def test_an_auxiliary_loss_trains_the_convolutions_that_ppo_leaves_alone(method, encoder, expected, monkeypatch):
    """tests/pretrain compiles the other methods."""
    skip_updates(monkeypatch)
    model = RUNS["ppo2"](encoder_path=encoder, freeze_encoder=True, auxiliary=method, log_path="run")
    changed = [(old != new).any() for old, new in zip(2 * expected, kernels(model.layers), strict=True)]
    assert changed == [True, True, False, False] and kernels_that_ppo_trains(model) == 0
    assert np.isfinite(float(read_rows("run/progress.csv")[0]["auxiliary/loss"]))


def test_an_auxiliary_loss_gets_steps_of_one_episode_of_one_env_and_a_target_like_the_encoder(monkeypatch):
    def note(rows, noise, columns, lr):
        seen.append(rows.reshape(-1, 4))
        return {}

    seen, moves, keywords = [], [], {"network": "pixel_cnn", "auxiliary": "atc", "num_env": 2, "total_timesteps": 32}
    skip_updates(monkeypatch)
    monkeypatch.setattr(kit.Run, "compile_steps", lambda *_: note)
    monkeypatch.setattr(pretrain.Method, "update_target", lambda _, tau: moves.append(tau))
    ppo2.learn(**keywords | OF_PPO | TINY)
    times, envs = np.divmod(*seen, 2)
    assert (np.diff(times) == 1).all() and (np.diff(envs) == 0).all() and moves == [1]
    assert set(times[:, 0]) == {*range(7), 10, 11, 12}  # an episode has 10 steps, and the rollout 16


def test_no_window_of_an_auxiliary_loss_is_its_own_negative(monkeypatch):
    seen, keywords = [], {"network": "pixel_cnn", "auxiliary": "atc", "nsteps": 100, "total_timesteps": 100}
    skip_updates(monkeypatch)
    monkeypatch.setattr(kit.Run, "compile_steps", lambda *_: lambda rows, *_, **__: seen.extend(rows) or {})
    ppo2.learn(**OF_PPO | TINY | keywords)
    assert [len(set(rows[:, 0])) for rows in seen] == [64, 64]  # of the 70 in ten episodes


def test_a_run_with_an_auxiliary_loss_resumes_exactly(monkeypatch):
    skip_updates(monkeypatch)
    Contract(ppo2.learn, ".", 64, auxiliary="atc", network="pixel_cnn", **OF_PPO | TINY).check_resuming()


def test_ranks_keep_the_same_convolutions():
    run_on_two_ranks("tests.pixels.ranks")
    np.testing.assert_array_equal(np.load("weights-0.npy"), np.load("weights-1.npy"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"env": "CartPole-v1", "auxiliary": "vae"}, "auxiliary is for observations with images"),
        ({"auxiliary": "atc", "env_kwargs": {"max_episode_steps": 2}, "network": "pixel_cnn", **TINY}, "needs 4 steps"),
        ({"auxiliary_lr": 0.1, "network": "pixel_cnn", **TINY}, "applies only to an auxiliary loss"),
    ],
)
def test_an_auxiliary_loss_with_nothing_to_learn_from_is_refused(keywords, message, monkeypatch):
    skip_updates(monkeypatch)
    with pytest.raises(UsageError, match=message):
        RUNS["ppo2"](**keywords)
