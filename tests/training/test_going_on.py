"""A new run that starts from an earlier one: its model, its options and its replay."""

import copy
import dataclasses
import shutil

import keras
import numpy as np
import pytest

import baselines
from baselines import UsageError, a2c, acktr, kit, ppo2, run, td3
from baselines._config import read_config
from baselines._storage.checkpoints import checkpoints_in
from baselines.ddpg.noise import AdaptiveParamNoiseSpec
from tests import toy
from tests.contract.subjects import learn, subject
from tests.envs import Counter
from tests.rank_pair import run_on_two_ranks
from tests.support import flat_weights, read_rows, stop_at

SMALL = {"env": "Pendulum-v1", "num_layers": 0, "batch_size": 4, "train_freq": 16, "gradient_steps": 1, "seed": 0}


def replay_in(folder, rank=0):
    state = checkpoints_in(folder)[0].read_replay(rank)
    return state.get("steps", state)["table"]


def test_a_model_gives_the_run_that_its_file_gives_and_stays_as_it_was(tmp_path):
    first = toy.train("first", "CartPole-v1", 16)
    before = flat_weights(first)
    of_file = toy.train("file", None, 16, load_path="first/model.safetensors")
    toy.train("object", None, 16, load_path=first, callbacks=[stop_at(8)], resume=True)
    with pytest.raises(UsageError, match="load_path was <GivenModel>"):
        toy.train("object", None, 16, load_path=of_file, resume=True)
    of_object = toy.train("object", None, 16, load_path=first, resume=True)
    assert np.array_equal(flat_weights(of_object), flat_weights(of_file))
    assert np.array_equal(flat_weights(first), before) and not np.array_equal(flat_weights(of_file), before)
    assert "load_path" in read_config("object/config.yaml")["needs"]


def test_a_model_brings_a_network_that_no_file_can_name():
    first = toy.learn(env=Counter(), total_timesteps=8, network=keras.Sequential([keras.layers.Dense(3)]))
    before = flat_weights(first)
    assert np.array_equal(flat_weights(toy.learn(env=Counter(), total_timesteps=0, load_path=first)), before)
    second = toy.learn(env=Counter(), total_timesteps=8, load_path=first)
    assert np.array_equal(flat_weights(first), before) and not np.array_equal(flat_weights(second), before)


def test_a_live_run_gives_its_newest_checkpoint():
    seen = []

    def look(status):
        if status.update == 1:
            with pytest.raises(UsageError, match="has saved no model yet"):
                baselines.load("live")
        if status.update == 3:
            seen.append(flat_weights(toy.learn(total_timesteps=0, load_path="live")))
        seen.append(flat_weights(status.model))

    toy.train("live", "CartPole-v1", 16, callbacks=[look], checkpoint_interval=4)
    assert np.array_equal(seen[2], seen[1]) and not np.array_equal(seen[2], seen[3])


def test_a_folder_brings_its_options_and_its_replay_to_another_env_with_the_same_spaces(tmp_path, capsys):
    evaluated = {"eval_interval": 64, "eval_episodes": 1}
    first = td3.learn(
        total_timesteps=64, learning_starts=48, gamma=0.5, lr=0.1, num_env=2, log_path="a", **SMALL | evaluated
    )
    flags = ["--num_timesteps=16", "--lr=0", "--buffer_size=70", '--env_kwargs={"g": 1}', "--log_path=b"]
    second = run.main(["--load_path=a", "--load_replay", *flags])
    assert "Starting with 64 steps from the replay of a" in capsys.readouterr().out
    config = read_config("b/config.yaml")
    assert (config["gamma"], config["lr"], config["num_env"], config["learning_starts"]) == (0.5, 0, 2, 48)
    assert "eval_eprewmean" in read_rows("b/progress.csv")[-1]
    assert second.make_env().unwrapped.g == 1
    np.testing.assert_array_equal(*(model.agent.actor.get_weights()[0] for model in (first, second)))
    before, after = replay_in(tmp_path / "a"), replay_in(tmp_path / "b")
    assert after["added"] == 80
    np.testing.assert_array_equal(after["columns"]["inputs"][10:64], before["columns"]["inputs"][10:])
    assert second.agent.critic_optimizer.steps == first.agent.critic_optimizer.steps + 1  # it learned at once

    shutil.rmtree("a")  # a resume has its own copy of everything
    run.main(["--resume", "--log_path=b", "--num_timesteps=32"])
    assert replay_in(tmp_path / "b")["added"] == 96
    with pytest.raises(UsageError, match=r"reward_scale was 1.0 and is now 2"):
        td3.learn(total_timesteps=16, load_path="b", load_replay=True, reward_scale=2, log_path="c")
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize("alg", ["rainbow", "r2d2", "her", "acer"])
def test_each_kind_of_replay_is_taken_over(alg, tmp_path, monkeypatch):
    with monkeypatch.context() as untraced:
        untraced.setattr(kit.Pace, "is_learning", False)
        learn(alg, "a", steps=128)
    learn(alg, "b", steps=128, keywords={"load_path": "a", "load_replay": True})
    before, after = replay_in(tmp_path / "a"), replay_in(tmp_path / "b")
    assert after["added"] == 128 + (len(before["columns"]["rewards"]) if alg == "rainbow" else 128)
    if alg != "rainbow":
        with pytest.raises(UsageError, match=r"buffer_size was \d+ and is now 4096"):
            learn(alg, "c", keywords={"load_path": "a", "load_replay": True, "buffer_size": 4096})


def test_a_folder_brings_what_its_run_had_in_place_of_the_preset():
    learn("ppo2", "a", steps=64, bootstrap_time_limits=False, keywords={"lr": 0.01})
    ppo2.learn(total_timesteps=64, load_path="a", log_path="b", gamma=0.5, optimizer=keras.optimizers.SGD(0.0))
    first, second = (read_config(f"{name}/config.yaml") for name in "ab")
    assert {name for name in first if first[name] != second.get(name)} == {"gamma", "lr", "seed", "chosen"}
    assert second["bootstrap_time_limits"] is False
    assert np.array_equal(*(flat_weights(baselines.load(name)) for name in "ab"))  # the optimiser's rate counted


def test_what_a_folder_cannot_bring_has_to_be_given_again():
    toy.train("a", "CartPole-v1", 4, lr=lambda f: f)
    with pytest.raises(UsageError, match="had lr from Python"):
        toy.train("b", None, 4, load_path="a")
    toy.train("b", None, 4, load_path="a", lr=0.5)
    assert read_config("b/config.yaml")["lr"] == 0.5


def test_new_starting_values_win_over_the_models():
    learn("sac", "sac", steps=0).save("sac")
    restarted = learn("sac", "run", steps=16, keywords={"load_path": "sac", "initial_ent_coef": 1e-3})
    assert np.exp(restarted.agent.log_temperature.numpy()) == pytest.approx(1e-3, rel=0.1)
    with pytest.raises(UsageError, match="init_alpha is for a new model"):
        learn("mpo", "run", keywords={"load_path": learn("mpo", "run", steps=0), "init_alpha": 1})
    wide, narrow = AdaptiveParamNoiseSpec(0.5, 0.5), AdaptiveParamNoiseSpec(0.01, 0.01)
    narrow.set_state(wide.get_state())
    assert narrow.current_stddev == 0.01


def test_a_keras_optimiser_keeps_its_rate_in_a_resume_and_its_state_in_a_copy_and_restarts_its_schedule():
    def train(folder, steps, **keywords):
        falling = keras.optimizers.Adam(keras.optimizers.schedules.PolynomialDecay(0.1, 1, 0.0))
        return a2c.learn(env=Counter(), total_timesteps=steps, seed=0, log_path=folder, optimizer=falling, **keywords)

    first = train("a", 10, nsteps=5)
    np.testing.assert_equal(copy.deepcopy(first).get_state(), first.get_state())
    assert not np.array_equal(flat_weights(train("b", 5, load_path="a")), flat_weights(first))
    still = flat_weights(train("c", 5, nsteps=5, lr=0))
    assert np.array_equal(flat_weights(train("c", 10, resume=True)), still)
    with pytest.raises(UsageError, match="Give lr too"):
        train("d", 5, lrschedule="middle_drop")


def test_cql_keeps_the_unit_of_its_values():
    def train(reward, **keywords):
        demos = subject("cql").keywords_for("Pendulum-v1")["expert_path"]
        demos = dataclasses.replace(demos, rewards=np.full_like(demos.rewards, reward))
        return learn("cql", "run", steps=128, keywords={"expert_path": demos, "normalize_rewards": True, **keywords})

    small, large = (train(reward).inspect(np.zeros(3)).value for reward in (1, 100))
    assert large == pytest.approx(100 * small) and small != 0
    assert train(5, load_path="run").agent.value_unit == 100


def test_copies_of_a_model_explore_differently():
    model = toy.train("run", "CartPole-v1", 4)
    others = [copy.deepcopy(model), copy.deepcopy(model), baselines.load("run"), baselines.load("run")]
    assert len({other.predict(np.zeros((64, 4)), deterministic=False)[0].tobytes() for other in others}) == 4


def test_load_replay_says_what_it_lacks():
    small = {"env": "CartPole-v1", "preset": False, **subject("acktr").small}
    model = acktr.learn(total_timesteps=0, save_path="file", **small)
    with pytest.raises(UsageError, match="acktr has no replay"):
        acktr.learn(total_timesteps=64, load_path="file", load_replay=True, **small)
    for start in (None, model):
        with pytest.raises(UsageError, match="Give that folder as load_path"):
            acktr.learn(total_timesteps=64, load_path=start, load_replay=True, **small)
    td3.learn(total_timesteps=0, save_path="file", **SMALL)
    with pytest.raises(UsageError, match="needs a run's checkpoint"):
        td3.learn(total_timesteps=64, load_path="file", load_replay=True, **SMALL)


def test_the_replay_goes_from_one_rank_to_two_and_back(tmp_path):
    td3.learn(total_timesteps=48, learning_starts=32, num_env=1, log_path="one", **SMALL)
    run_on_two_ranks("tests.training.test_going_on")
    assert [replay_in(tmp_path / "pair", rank)["added"] for rank in (0, 1)] == [16 + 8, 48 + 24]
    td3.learn(total_timesteps=16, log_path="back", load_path="pair", load_replay=True, num_env=1)
    assert replay_in(tmp_path / "back")["added"] == 96 + 16


if __name__ == "__main__":
    envs = 1 + 2 * kit.Communicator().rank
    td3.learn(total_timesteps=32, log_path="pair", load_path="one", load_replay=True, num_env=envs)
