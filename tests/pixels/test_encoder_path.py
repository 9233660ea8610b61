import functools
import shutil

import numpy as np
import pytest

import baselines
from baselines import UsageError, deepq, kit, ppo2, pretrain, run, sac
from baselines.kit import keras
from baselines.kit.testing import Contract
from baselines.pretrain.methods import METHODS
from tests.pixels.envs import Speckles
from tests.rank_pair import run_on_two_ranks

OF_PPO = {"total_timesteps": 32, "nsteps": 16, "nminibatches": 1, "noptepochs": 2, "seed": 0}
OF_REPLAY = {"total_timesteps": 16, "learning_starts": 8, "batch_size": 4, "train_freq": 4, "seed": 0}
RUNS = {
    "ppo2": functools.partial(ppo2.learn, env="Speckles-v0", value_network="copy", **OF_PPO),
    "deepq": functools.partial(deepq.learn, env="Speckles-v0", target_network_update_freq=4, **OF_REPLAY),
    "sac": functools.partial(sac.learn, env="Speckles-v0", env_kwargs={"continuous": True}, **OF_REPLAY),
}


def pretrained(folder, network=None, **env_keywords):
    player = ppo2.learn(env="Speckles-v0", total_timesteps=0, seed=0, **env_keywords)
    baselines.record(player, folder / "data.npz", episodes=2, seed=0, random_actions=1)
    choice = {"network": network} if network else {"channels": 4, "strides": [2, 2]}
    small = {"total_timesteps": 2, "batch_size": 4, "latent_size": 4, "hidden_size": 4, "seed": 0}
    pretrain.learn(data=folder / "data.npz", log_path=folder / "encoder", **small | choice)
    return folder / "encoder"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return pretrained(tmp_path_factory.mktemp("pretrained"))


def kernels(*things):
    return [weight.numpy() for weight in kit.weights_of(*things) if len(weight.shape) == 4]


def is_copies_of(model, expected):
    found = kernels(model.layers)
    assert len(found) == 2 * len(expected)  # with a value network or a target
    return all((own == other).all() for own, other in zip(found, 2 * expected, strict=True))


@pytest.mark.parametrize("alg", RUNS)
def test_every_copy_starts_from_the_encoder_and_is_fine_tuned(alg, encoder):
    expected = kernels(baselines.load(encoder).encoder)
    assert is_copies_of(RUNS[alg](encoder_path=encoder, total_timesteps=0), expected)
    assert not is_copies_of(RUNS[alg](encoder_path=encoder), expected)


@pytest.mark.parametrize("alg", RUNS)
def test_a_frozen_encoder_keeps_its_bits_and_the_model_loads_without_it(alg, encoder):
    shutil.copytree(encoder, "own")
    model = RUNS[alg](encoder_path="own", freeze_encoder=True, weight_decay=0.1, log_path="run")
    shutil.rmtree("own")
    expected, loaded = kernels(baselines.load(encoder).encoder), baselines.load("run")
    assert is_copies_of(loaded, expected)
    obs = Speckles().reset(seed=0)[0]
    np.testing.assert_equal(loaded.inspect(obs), model.inspect(obs))


def test_the_command_resumes_a_frozen_run_whose_encoder_is_gone_and_goes_on_from_it(encoder):
    shutil.copytree(encoder, "own")
    flags = ["--alg=ppo2", "--env=Speckles-v0", "--nsteps=16", "--nminibatches=1", "--lr=1e-3", "--seed=0"]
    flags += ["--encoder_path=own", "--freeze_encoder"]
    whole = run.main([*flags, "--num_timesteps=32", "--log_path=whole"])
    run.main([*flags, "--num_timesteps=16", "--log_path=half"])
    shutil.rmtree("own")
    resumed = run.main(["--resume", "--num_timesteps=32", "--log_path=half"])
    np.testing.assert_equal(resumed.get_state(), whole.get_state())
    later = ppo2.learn(load_path="half", total_timesteps=16)
    np.testing.assert_equal(kernels(later.layers), kernels(baselines.load(encoder).encoder))


def test_the_encoder_may_serve_a_dict_with_the_same_image(encoder):
    model = RUNS["ppo2"](env_kwargs={"in_dict": True}, encoder_path=encoder, total_timesteps=0)
    assert is_copies_of(model, kernels(baselines.load(encoder).encoder))


def test_a_users_own_network_gets_its_encoder_and_floats_stay_raw(tmp_path):
    def network(images):
        return keras.layers.Dense(4)(keras.layers.Flatten()(keras.layers.Conv2D(2, 3)(images)))

    floats = {"env_kwargs": {"floats": True}}
    folder = pretrained(tmp_path, network, **floats)
    model = RUNS["ppo2"](network=network, encoder_path=folder, total_timesteps=0, **floats)
    assert is_copies_of(model, kernels(baselines.load(folder, network=network).encoder))
    assert not model.spec.normalizes_observations
    with pytest.raises(UsageError, match="raw images of floats"):
        RUNS["ppo2"](network=network, encoder_path=folder, normalize=True, **floats)
    with pytest.raises(UsageError, match="Pass the network that it was pre-trained with"):
        RUNS["ppo2"](encoder_path=folder, **floats)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"frame_stack": 2}, "learned from 14x14x3 images from 0 to 255, and the env has 14x14x6"),
        ({"env": "CartPole-v1"}, "encoder_path is for observations with images"),
        ({"network": "impala_cnn"}, "other convolutions than this network. Leave out network"),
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
    RUNS["ppo2"](total_timesteps=0).save("policy")
    with pytest.raises(UsageError, match=r"is a model of ppo2\. Use load_path"):
        RUNS["ppo2"](encoder_path="policy")


@pytest.mark.parametrize("method", METHODS)
def test_an_auxiliary_loss_trains_the_convolutions_that_ppo_leaves_alone(method):
    learn = functools.partial(RUNS["ppo2"], network="pixel_cnn", channels=4, freeze_encoder=True, total_timesteps=16)
    before, rows = kernels(learn(total_timesteps=0).layers), []
    after = kernels(learn(auxiliary=method, callbacks=[lambda status: rows.append(status.metrics)]).layers)
    assert [(old != new).any() for old, new in zip(before, after, strict=True)] == [True, True, False, False]
    assert np.isfinite(rows[0]["auxiliary/loss"])


def test_a_run_with_an_auxiliary_loss_resumes_exactly(tmp_path):
    keywords = OF_PPO | {"env": "Speckles-v0", "network": "pixel_cnn", "channels": 4, "random_shift": 1}
    del keywords["total_timesteps"]
    Contract(ppo2.learn, tmp_path, 64, auxiliary="atc", **keywords).check_resuming()


def test_ranks_keep_the_same_convolutions():
    run_on_two_ranks("tests.pixels.ranks")
    np.testing.assert_array_equal(np.load("weights-0.npy"), np.load("weights-1.npy"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"env": "CartPole-v1", "auxiliary": "vae"}, "auxiliary is for observations with images"),
        ({"auxiliary": "atc", "env_kwargs": {"max_episode_steps": 2}}, "needs 4 steps in a row"),
        ({"auxiliary_lr": 0.1}, "applies only to an auxiliary loss"),
    ],
)
def test_an_auxiliary_loss_with_nothing_to_learn_from_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        RUNS["ppo2"](**keywords)
