"""A team's model, its options and its refusals."""

import copy
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest

import baselines
from baselines import UsageError, decentralized, ippo, kit, mappo, ppo2
from baselines._envs.agent_names import assigned, grouped_by, stem
from baselines._errors import NonFiniteError
from baselines._training.tracking import copy_attachments
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.decentralized.learners import DqnLearner
from baselines.kit import keras, tf
from baselines.kit.self_play import Pool
from tests import toy
from tests.envs import Counter
from tests.games import envs
from tests.support import copied_after, flat_weights, has_resumed_exactly, read_rows

SMALL = {"seed": 0, "nsteps": 16, "num_env": 2, "num_hidden": 8, "num_layers": 1, "noptepochs": 1}
OFF_POLICY = {"learning_starts": 20, "batch_size": 8, "num_layers": 0, "train_freq": 16, "gradient_steps": 1}
MIXED = {"chooser": {"alg": "deepq", "prioritized_replay": True, **OFF_POLICY}, "pusher": {"alg": "sac", **OFF_POLICY}}
SPREAD = "mpe2.simple_spread_v4"


@pytest.fixture(scope="module")
def unlike(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlike")
    return mappo.learn(env=envs.Unlike, total_timesteps=64, info_keywords="cost", log_path=folder, **SMALL), folder


def test_a_team_acts_alike_saved_copied_and_pickled(unlike):
    team, obs = unlike[0], envs.Unlike().reset(seed=3)[0]
    actions, state = team.predict(obs)
    assert state is None and all(envs.Unlike().action_space(x).contains(actions[x]) for x in obs)
    for other in (baselines.load(unlike[1]), copy.deepcopy(team), pickle.loads(pickle.dumps(team))):  # noqa: S301
        assert isinstance(other, kit.Team) and isinstance(other, kit.Model)
        np.testing.assert_equal(other.predict(obs)[0], actions)
        np.testing.assert_equal(other.get_state(), team.get_state())
    assert team.predict({"chooser": np.zeros((5, 1))})[0]["chooser"].shape == (5,)


def test_the_log_has_each_group_and_the_mean_of_the_infos(unlike):
    row = read_rows(unlike[1] / "progress.csv")[-1]
    assert {"chooser/value_loss", "pusher/policy_entropy", "return/chooser", "return/pusher"} <= row.keys()
    assert float(row["info/cost"]) == 2


@pytest.mark.parametrize("format", ["onnx", "savedmodel"])
def test_an_export_has_the_ports_of_each_agent(unlike, format):
    team, obs = unlike[0], envs.Unlike().reset(seed=3)[0]
    baselines.export(team, "team", format=format)
    inputs = {"chooser_observation": obs["chooser"][None], "pusher_observation_cue": obs["pusher"]["cue"][None]}
    inputs["pusher_observation_time"] = np.zeros(1, np.int64)
    if format == "onnx":
        session = onnxruntime.InferenceSession("team")
        outputs = dict(zip((x.name for x in session.get_outputs()), session.run(None, inputs), strict=True))
        description = json.loads(session.get_modelmeta().custom_metadata_map["baselines"])
        assert [port["agent"] for port in description["inputs"]] == ["chooser", "pusher", "pusher"]
    else:
        outputs = tf.saved_model.load("team").signatures["serving_default"](**inputs)
    for agent, action in team.predict(obs)[0].items():
        np.testing.assert_allclose(outputs[f"{agent}_action"][0], action, rtol=1e-5)


def test_one_agents_export_has_its_id_its_mask_and_its_memory():
    team = ippo.learn(env=envs.Comings, total_timesteps=32, network="lstm", nlstm=4, nsteps=16, num_env=2, seed=0)
    baselines.export(team, "c.onnx", agent="c")
    obs, mask = np.ones((1, 1), np.float32), np.array([[False, True, False]])
    inputs = {"observation": obs, "state": np.zeros((1, 8), np.float32), "action_mask": mask}
    action, state = onnxruntime.InferenceSession("c.onnx").run(["action", "next_state"], inputs)
    states = team.predict({"b": obs, "c": obs}, action_mask={"b": mask, "c": {"action_mask": mask}})[1]
    assert action == 1 and np.allclose(state, states["c"], atol=1e-6) and not np.allclose(state, states["b"], atol=1e-6)


def check_resume(learn, **keywords):
    whole = learn(total_timesteps=256, log_path="whole", **copied_after(128, "parts"), **keywords)
    resumed = learn(total_timesteps=256, log_path="parts", resume=True, **keywords)
    np.testing.assert_equal(resumed.get_state(), whole.get_state())
    rows = [read_rows(f"{name}/progress.csv")[-1] for name in ("whole", "parts")]
    assert all(rows[0][key] == rows[1][key] for key in rows[0].keys() - {"fps", "run/seconds"})
    assert has_resumed_exactly("parts")


@pytest.mark.parametrize(
    ("learn", "keywords"),
    [
        (ippo.learn, {"env": "pettingzoo.classic.tictactoe_v3", "self_play": True, "pool_size": 2, **SMALL}),
        (ippo.learn, {"env": envs.Turns, "network": "lstm", "nlstm": 4, "nsteps": 16, "num_env": 2, "seed": 0}),
        (decentralized.learn, {"env": envs.Unlike, "agents": MIXED, "seed": 0}),
    ],
)
def test_a_resume_is_exact(learn, keywords):
    check_resume(learn, **keywords)


@pytest.mark.parametrize(
    ("learn", "keywords"),
    [
        (mappo.learn, {"env": SPREAD, "env_kwargs": {"max_cycles": 7}, **SMALL}),
        (mappo.learn, {"env": "pettingzoo.butterfly.knights_archers_zombies_v11", **SMALL}),  # of pygame's sprites
        (ippo.learn, {"env": envs.GlobalNim, **SMALL}),
        (decentralized.learn, {"env": envs.Nim, "agents": {"*0": "random", "*1": MIXED["chooser"]}, "seed": 0}),
    ],
)
def test_each_kind_of_game_and_player_resumes_exactly(learn, keywords, monkeypatch):
    """No gradient step is needed to show that: the statistics in a model follow every observation and reward."""
    monkeypatch.setattr(kit.Lineup, "compile", lambda *_, **__: lambda *_, **__: {})
    monkeypatch.setattr(DqnLearner, "train", lambda *_: {})
    check_resume(learn, **keywords)


def test_going_on_from_a_team_starts_with_its_weights_and_groups(unlike):
    for start in unlike:
        team = mappo.learn(env=envs.Unlike, total_timesteps=0, load_path=start)
        np.testing.assert_equal(team.get_state()["members"], unlike[0].get_state()["members"])
        assert np.array_equal(flat_weights(team), flat_weights(unlike[0]))


def test_each_group_gets_its_own_copy_of_a_users_network():
    network = keras.Sequential([keras.Input((1,)), keras.layers.Dense(4, "tanh")])
    team = ippo.learn(env=envs.Differ, total_timesteps=32, network=network, groups="each", nsteps=16, num_env=2, seed=0)
    assert len({id(variable) for variable in team.weights.values()}) == len(team.weights)
    team.save("team")
    with pytest.raises(UsageError, match="custom network"):
        baselines.load("team")
    fresh = keras.Sequential([keras.Input((1,)), keras.layers.Dense(4, "tanh")])
    assert np.array_equal(flat_weights(baselines.load("team", network=fresh)), flat_weights(team))


def test_other_players_take_a_seat():
    agents, seen = {"player_0": lambda obs: min(obs % 4 or 1, obs), "player_1": "ippo"}, []
    team = decentralized.learn(env=envs.Nim, total_timesteps=0, agents=agents, save_path="team")
    assert baselines.evaluate(team, envs.Nim, 20, seed=0).agent_means == {"player_0": 1, "player_1": -1}
    with pytest.raises(UsageError, match="player_0 was played by a function"):
        baselines.evaluate(baselines.load("team"), envs.Nim, 1)

    def timid(obs, agent, action_mask):
        seen.append((agent, action_mask.tolist() == [True, obs > 1, obs > 2]))
        return 1

    loaded = baselines.load("team", agents={"player_0": timid, "player_1": "random"})
    first, again = (baselines.evaluate(loaded, envs.Nim, 30, seed=0).agent_returns["player_0"] for _ in range(2))
    assert set(seen) == {("player_0", True)} and set(first) == {-1, 1} and np.array_equal(first, again)


def test_done_clears_the_memory_of_an_agent_that_waits():
    team = ippo.learn(env=envs.Recall, total_timesteps=0, network="lstm", nlstm=4)
    state = team.predict(dict.fromkeys(team.game.agents, np.ones((2, 1))))[1]
    for done in (np.array([True, False]), {"agent_1": [True, False]}):
        later = team.predict({"agent_0": np.ones((2, 1))}, state=state, done=done)[1]["agent_1"]
        assert not later[0].any() and later[1].any()


def test_a_frozen_critic_needs_no_input_and_the_run_decides_on_presets():
    frozen = mappo.learn(env=envs.Secret, total_timesteps=0, critic_input="observations")
    agents = {"agent_0": frozen, "agent_1": "mappo"}
    team = decentralized.learn(env=envs.Secret, total_timesteps=32, agents=agents, preset=False)
    widths = [member.model.description["policy"]["options"]["num_hidden"] for member in team.members.values()]
    assert widths == [128, 64]


def test_trackers_get_no_secret_of_a_frozen_members_env():
    gymnasium.register("Guarded-v0", lambda password: Counter())
    frozen = toy.learn(env="Guarded-v0", env_kwargs={"password": "hunter2"}, total_timesteps=0)
    agents = {"agent_0": frozen, "agent_1": "ppo2"}
    decentralized.learn(env=envs.Differ, total_timesteps=0, agents=agents, save_path="run/model.safetensors")
    (sent,) = copy_attachments(Path("run"), Path("sent"))
    assert b"hunter2" in Path("run/model.safetensors").read_bytes() and b"hunter2" not in sent.read_bytes()
    assert np.array_equal(flat_weights(baselines.load(sent).members["agent_0"].model), flat_weights(frozen))


def test_a_pool_stays_spread_over_the_run():
    pool = Pool([], [["a"], ["b", "c"]], 5, 1)
    for steps in range(41):
        pool.add(steps)
    steps = sorted(pool.get_state()["steps"])
    assert (steps[0], steps[-1]) == (0, 40) and max(np.diff(steps)) <= 16
    assert [pool.result(0, {"a": a, "b": 0, "c": 4}) for a in (1, 2, 3)] == [-1, 0, 1]


def test_a_snapshots_moves_are_not_learned_from():
    rows = []
    keywords = {"self_play": True, "pool_share": 1, "callbacks": [lambda status: rows.append(status.metrics)]}
    ippo.learn(env=envs.Differ, total_timesteps=64, **keywords, **SMALL)
    assert [row["agent/moves"] for row in rows] == [32, 32]


def test_names_and_patterns():
    agents = ["red_0", "red_1", "blue_0", "boss"]
    keys = ["*", "red_*", "red_1, boss"]
    assert assigned(agents, keys, "") == {"red_*": ["red_0"], "red_1, boss": ["red_1", "boss"], "*": ["blue_0"]}
    assert grouped_by(agents, stem) == {"red": ["red_0", "red_1"], "blue_0": ["blue_0"], "boss": ["boss"]}


def test_a_nan_is_traced_to_its_agent():
    class Sick(envs.Forever):
        def observe(self, agent):
            return np.array([np.nan if (agent, self.time) == ("agent_1", 2) else 0], np.float32)

    with pytest.raises(NonFiniteError, match="observation of agent_1 of env 0 is nan at its step 2"):
        ippo.learn(env=Sick, total_timesteps=64, **SMALL)


def with_map(**agents):
    return decentralized.learn, {"env": envs.Unlike, "agents": {"*": "ppo2"} | agents}


@pytest.mark.parametrize(
    ("learn", "keywords", "message"),
    [
        (ppo2.learn, {"env": envs.Differ()}, "PettingZoo env with 2. Use ippo or mappo, or decentralized"),
        (ppo2.learn, {"env": SPREAD}, "PettingZoo env with 3. Use ippo"),
        (ippo.learn, {"env": "CartPole-v1"}, "needs a PettingZoo env.* Use ppo2"),
        (ippo.learn, {"env": "mpe2.simple_spread_v3"}, "Did you mean mpe2.simple_spread_v4"),
        (ippo.learn, {"env": "pettingzoo.mpe.simple_spread_v4"}, "now in mpe2"),
        (ippo.learn, {"env": SPREAD, "env_kwargs": {"n": 2}}, "can't be made with env_kwargs"),
        (ippo.learn, {"env": envs.Unlike, "groups": {"all": "*"}}, "can't share weights: pusher observes Dict"),
        (ippo.learn, {"env": envs.Unlike, "groups": {"all": ["puser"]}}, "no agent of the env. Did you mean pusher"),
        (ippo.learn, {"env": envs.Differ, "pool_size": 3}, "pool_size applies only to self-play"),
        (ippo.learn, {"env": envs.Differ, "sequence_length": 3}, "only to recurrent networks"),
        (ippo.learn, {"env": envs.Differ, "self_play": True, "sides": {"all": "*"}}, "needs two sides"),
        (ippo.learn, {"env": envs.Differ, "frame_stack": 2}, "Use a recurrent network"),
        (ippo.learn, {"env": SPREAD, "reward_scale": 2}, "Leave out --reward_scale"),
        (ippo.learn, {"env": lambda: VecNormalize(DummyVecEnv([envs.Differ]))}, "Leave out VecNormalize"),
        (mappo.learn, {"env": envs.Differ, "critic_input": "state"}, r"has no state\(\)"),
        (decentralized.learn, {"env": envs.Unlike, "agents": {"pusher": "sac"}}, "no entry for chooser"),
        (decentralized.learn, {"env": envs.Unlike, "agents": {"*": "random"}}, "No agent learns"),
        (decentralized.learn, {"env": envs.Unlike, "num_hidden": 8}, "Give it in agents"),
        (decentralized.learn, {"env": envs.Unlike, "agents": {"*": {"alg": "ppo2", "shared": True}}}, "can't share"),
        (*with_map(puser="sac"), "no agent of the env. Did you mean pusher"),
        (*with_map(pusher="depq"), "no algorithm 'depq'. Did you mean deepq"),
        (*with_map(pusher="a2c"), "a2c can't train pusher. Use ppo2"),
        (*with_map(pusher="this:sac"), "imports nothing"),
        (*with_map(chooser="sac"), "For chooser: sac needs"),
        (*with_map(pusher={"lr": 1}), "has no alg"),
        (*with_map(pusher={"alg": "sac", "batchsize": 8}), "For pusher, with sac: .* Did you mean batch_size"),
        (*with_map(pusher={"alg": "sac", "batch_size": 0}), "For pusher, with sac: batch_size must be"),
        (*with_map(pusher={"alg": "sac", "use_sde": True}), "use_sde has no effect"),
        (*with_map(pusher={"model": "missing"}), "no model file"),
        (*with_map(pusher=lambda obs, mask: 0), "needs mask. It gets the observation"),
        (decentralized.learn, {"env": envs.Unlike, "gamma": 0.9}, "no option gamma of its own. Give it in agents"),
        (*with_map(pusher=3), "3 can't play pusher"),
    ],
)
def test_refusals(learn, keywords, message):
    with pytest.raises(UsageError, match=message):
        learn(total_timesteps=64, **keywords)


def test_refusals_of_a_team(unlike):
    team = unlike[0]
    for call, message in [
        (lambda: team.predict(np.zeros(1)), "Give obs as a dict by agent"),
        (lambda: team.predict({"choser": np.zeros(1)}), "Did you mean chooser"),
        (lambda: baselines.evaluate(team, "CartPole-v1"), "needs a PettingZoo env"),
        (lambda: baselines.record(team, "demos.npz", envs.Unlike), "Demonstrations are of one agent"),
        (lambda: baselines.export(team, "x.onnx", agent="nobody"), "no model for 'nobody'"),
        (lambda: team.with_agents({"pusher": team.members["chooser"].model}), "Give the whole team"),
        (lambda: team.predict({"chooser": np.zeros(3)}), r"For chooser: Expected one observation of Box\[1\]"),
        (lambda: baselines.evaluate(team, envs.Differ), "The team's agents are"),
        (lambda: team.with_agents({"chooser": lambda obs: 0}).predict({"chooser": [0]}), "gave 0. Let it return"),
        (lambda: ippo.learn(env=envs.Unlike, total_timesteps=0, load_path=team), "a model of mappo, not ippo"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
