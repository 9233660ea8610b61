"""Each part of multi-agent training learns what it is for."""

import functools

import numpy as np
import pytest

import baselines
from baselines import decentralized, ippo, mappo
from tests.games import envs
from tests.learning import until

QUICK = {"seed": 0, "num_env": 8, "nsteps": 16, "lr": 5e-3, "num_hidden": 16, "nminibatches": 1}


def last_row(learn, *callbacks, **keywords):
    rows = []
    return learn(callbacks=[lambda status: rows.append(status.metrics), *callbacks], **keywords), rows[-1]


def test_a_shared_policy_needs_ids_to_differ():
    team = ippo.learn(env=envs.Differ, total_timesteps=16_000, target_return=0.98, seed=0)
    assert list(team.members) == ["agent"]
    assert baselines.evaluate(team, envs.Differ, 400, seed=0, deterministic=False).returns.mean() > 0.9

    without = ippo.learn(env=envs.Differ, total_timesteps=0, agent_ids=False)
    first, second = without.inspect(envs.Differ().reset()[0]).values()
    assert np.array_equal(first.probabilities, second.probabilities)  # so they differ half of the time at best


@pytest.mark.parametrize(("env", "seen"), [(envs.Secret, "state"), (envs.Whispered, "observations")])
def test_a_central_critic_explains_what_only_it_sees(env, seen):
    team, row = last_row(mappo.learn, env=env, total_timesteps=1500, groups="each", **QUICK)
    assert team.members["agent_0"].critic_input == seen and row["agent_0/explained_variance"] > 0.9

    def inspected(secret):
        obs = {"agent_0": np.array([float(seen == "state")]), "agent_1": np.array([1.0 if seen == "state" else secret])}
        return team.inspect(obs, env_state=np.array([secret]))["agent_0"]

    assert inspected(1).value - inspected(-1).value == pytest.approx(10, abs=1.5)
    assert np.array_equal(inspected(1).probabilities, inspected(-1).probabilities)


def test_an_independent_critic_cannot_explain_what_another_agent_sees():
    row = last_row(ippo.learn, env=envs.Whispered, total_timesteps=1500, groups="each", **QUICK)[1]
    assert row["agent_0/explained_variance"] < 0.1


def test_values_go_on_past_a_time_limit():
    team = ippo.learn(env=envs.Forever, total_timesteps=4000, gamma=0.8, **QUICK)
    assert team.inspect({"agent_1": np.zeros(1)})["agent_1"].value == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize(("chooser", "pusher"), [("ppo2", "sac"), ("deepq", "td3")])
def test_agents_with_other_algorithms_and_spaces_each_learn_their_own_target(chooser, pusher):
    own = {"nsteps": 128, "lr": 3e-3} if chooser == "ppo2" else {"learning_starts": 200}
    agents = {"chooser": {"alg": chooser, **own}, "pusher": {"alg": pusher, "learning_starts": 200, "gamma": 0.3}}

    def scores_above(chooser, pusher, team, seed):
        scores = baselines.evaluate(team, envs.Unlike, 50, seed=seed).agent_means
        return scores["chooser"] > chooser and scores["pusher"] > pusher

    early = until(functools.partial(scores_above, 3.85, 370), every=250).callbacks
    team, row = last_row(decentralized.learn, *early, env=envs.Unlike, total_timesteps=1500, agents=agents, seed=0)
    assert scores_above(3.7, 360, team, seed=1)  # at random they get 2 and under 0
    assert [member.model.algorithm for member in team.members.values()] == [chooser, pusher]
    assert row["run/return"] == pytest.approx((row["return/chooser"] + row["return/pusher"]) / 2, rel=1e-4)


def test_recurrent_agents_remember_their_own_cues():
    settings = {name: value for name, value in QUICK.items() if name != "num_hidden"} | {"lr": 0.02}
    team = mappo.learn(env=envs.Recall, total_timesteps=2500, network="lstm", nlstm=16, sequence_length=6, **settings)
    assert baselines.evaluate(team, envs.Recall, 100, seed=1).returns.mean() > 0.95  # without a memory it is 0.5

    env, state, total = envs.Recall(), None, 0
    for seed in range(20):
        obs, _ = env.reset(seed=seed)
        while env.agents:
            actions, state = team.predict(obs, state=state, done=env.time == 0)
            obs, rewards, *_ = env.step(actions)
        total += sum(rewards.values())
    assert total == 40


def test_a_team_reward_pays_for_a_sacrifice():
    team = ippo.learn(env=envs.Sacrifice, total_timesteps=1500, team_reward=True, groups="each", **QUICK)
    assert baselines.evaluate(team, envs.Sacrifice, 1).returns[0] == 3  # if both stay, it is 1


def test_self_play_finds_the_winning_moves_and_beats_its_pool():
    team, row = last_row(ippo.learn, env=envs.Nim, total_timesteps=5000, self_play=True, pool_size=4, **QUICK)
    for agent in envs.Nim.possible_agents:
        heaps = np.array([1, 2, 3, 5, 6, 7] if agent == "player_0" else [1, 2, 3])
        masks = np.arange(1, 4) <= heaps[:, None]
        assert team.predict({agent: heaps}, action_mask={agent: masks})[0][agent].tolist() == (heaps % 4).tolist()
    assert 0.5 < row["self_play/win_rate"] < 0.9 and row["self_play/draw_rate"] == 0
    assert row["self_play/snapshots"] == 4 and row["run/return"] == 0


def test_a_learner_answers_a_function_and_then_a_frozen_model():
    learner = {"alg": "ppo2", "nsteps": 64, "lr": 0.01, "num_hidden": 8}
    agents = {"agent_0": lambda obs: 1, "*": learner}
    first = decentralized.learn(env=envs.Differ, total_timesteps=512, agents=agents, seed=0, save_path="first")
    obs = dict.fromkeys(envs.Differ.possible_agents, np.ones(1))
    assert first.predict(obs)[0] == {"agent_0": 1, "agent_1": 0}

    agents = {"agent_0": learner, "agent_1": {"model": "first"}}
    second = decentralized.learn(env=envs.Differ, total_timesteps=512, agents=agents, seed=1)
    assert second.predict(obs)[0] == {"agent_0": 1, "agent_1": 0}
    before, after = (team.members["agent_1"].model.get_state() for team in (first, second))
    np.testing.assert_equal(after, before)
