"""Scripted games: rewards, ends and masks reach the right agent's moves, and advantages follow from those."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baselines import UsageError, ippo, kit
from baselines._envs.game_envs import adapted_game
from baselines._envs.games import ACTS, IDLE, RETURNS, TERMINATED, TRUNCATED
from baselines.ippo.agent import ReturnMoments
from baselines.ippo.learner import Learner, batch_size_for, sequences_of
from tests.games import envs

COLUMNS = ("obs", "rewards", "next_obs", "is_last", "is_terminal", "starts")


def moves_in(env, steps, monkeypatch, **keywords):
    """By agent, the columns of the moves that its learner gets, with the number that it sees for an observation."""
    found = {}

    def note(learner):
        moves = learner.streams.take()
        found[learner.streams.member.name] = moves and moves | {x: moves[x][:, 0] for x in ("obs", "next_obs")}
        return {}

    monkeypatch.setattr(Learner, "learn", note)
    settings = {"groups": "each", "normalize": False, "num_env": 1, "num_layers": 0, "seed": 0} | keywords
    ippo.learn(env=env, total_timesteps=steps * settings["num_env"], nsteps=steps, **settings)
    return found


def table(moves):
    return [list(row) for row in zip(*(moves[name].tolist() for name in COLUMNS), strict=True)]


def test_leavers_and_joiners(monkeypatch):
    found = moves_in(envs.Comings, 8, monkeypatch)
    assert table(found["a"]) == 2 * [[0, 1, 1, 0, 0, 1], [1, 2, 2, 1, 1, 0]]
    of_b = [[10, 11, 11, 0, 0, 1], [11, 12, 12, 0, 0, 0], [12, 13, 13, 0, 0, 0], [13, 14, 14, 1, 0, 0]]
    assert table(found["b"]) == 2 * of_b
    assert table(found["c"]) == 2 * [[22, 23, 23, 0, 0, 1], [23, 24, 24, 1, 1, 0]]
    assert found["d"] == {}
    for place, agent in enumerate("abc"):
        moves = found[agent]
        assert np.array_equal(moves["mask"].argmin(1), (place + moves["obs"] % 10) % 3)
        going_on = ~moves["is_terminal"]
        assert np.array_equal(moves["next_mask"].argmin(1)[going_on], (place + moves["next_obs"] % 10)[going_on] % 3)


def test_turns_bring_all_that_was_earned_since_the_last_move(monkeypatch):
    found = moves_in(envs.Turns, 12, monkeypatch)
    assert table(found["0"]) == 2 * [[0, 1, 1, 0, 0, 1], [1, 1110, 4, 0, 0, 0], [4, 110_000, 6, 1, 1, 0]]
    assert table(found["1"]) == 2 * [[2, 11_100, 5, 1, 1, 1]]  # the 11 from before its first move are no move's
    assert table(found["2"]) == 2 * [[3, 11_000, 5, 0, 0, 1], [5, 100_000, 6, 1, 1, 0]]
    assert all(np.array_equal(moves["mask"].argmin(1), moves["obs"] % 3) for moves in found.values())


def test_a_group_has_a_seat_for_each_agent_of_each_env(monkeypatch):
    (moves,) = moves_in(envs.Comings, 4, monkeypatch, groups="like", agent_ids=False, num_env=2).values()
    assert moves["seat"].tolist() == [0, 0, 1, 1, 1, 1, 2, 2, 4, 4, 5, 5, 5, 5, 6, 6]
    assert moves["rewards"].tolist() == 2 * [1, 2, 11, 12, 13, 14, 23, 24]
    assert np.array_equal(kit.ends_of_chains(moves), moves["is_last"])


def test_a_real_deadline_is_terminal(monkeypatch):
    assert moves_in(envs.Comings, 4, monkeypatch, bootstrap_time_limits=False)["b"]["is_terminal"][-1]


def test_with_a_team_reward_a_leaver_earns_until_the_game_ends(monkeypatch):
    found = moves_in(envs.Comings, 4, monkeypatch, team_reward=True, gamma=0.5)
    team = np.array([1 + 11, 2 + 12, 13 + 23, 14 + 24]) / 4
    assert found["b"]["rewards"].tolist() == team.tolist()
    assert found["a"]["rewards"].tolist() == [team[0], team[1] + 0.5 * team[2] + 0.25 * team[3]]
    assert found["a"]["is_terminal"].tolist() == [False, True]


def test_with_a_team_reward_a_time_limit_ends_the_survivors_returns_too(monkeypatch):
    assert moves_in(envs.Comings, 4, monkeypatch, team_reward=True)["b"]["is_terminal"][-1]


def test_a_team_reward_comes_when_it_is_paid_and_stays_on_its_side(monkeypatch):
    found = moves_in(envs.Turns, 6, monkeypatch, team_reward=True, gamma=0.125, sides={"x": [0, 2], "y": [1]})
    assert [found[agent]["rewards"].tolist() for agent in "012"] == [[1, 1110, 110_000], [11_100], [11_000, 100_000]]
    found = moves_in(envs.Turns, 6, monkeypatch, team_reward=True, gamma=0.125)
    assert found["1"]["rewards"] == pytest.approx(11_100 + 0.5 * 100_000 * 2 / 3)  # a third of a round later


def test_the_adapter_adds_up_to_the_mean_over_those_who_took_part():
    env = adapted_game(envs.Comings())
    statuses, total = [env.reset()[0]["status"].tolist()], 0
    for time in range(4):
        obs, reward, terminated, truncated, info = env.step({x: (k + time + 1) % 3 for k, x in enumerate("abcd")})
        statuses.append(obs["status"].tolist())
        total += reward
    assert statuses[1:3] == [[ACTS, ACTS, IDLE, IDLE], [TERMINATED, ACTS, ACTS, IDLE]]
    assert statuses[4] == [IDLE, TRUNCATED, TERMINATED, IDLE] and (terminated, truncated) == (False, True)
    assert info[RETURNS] == {"a": 3, "b": 50, "c": 47} and total == pytest.approx(100 / 3)


def test_an_env_that_leaves_finished_agents_in_its_list():
    class Untidy(envs.Forever):
        def step(self, actions):
            obs, rewards, terminations, truncations, infos = super().step(actions)
            self.agents = list(actions)
            return obs, rewards, terminations | {"agent_0": self.time >= 2}, truncations, infos

    env = adapted_game(Untidy())
    env.reset()
    steps = [env.step({"agent_0": 0, "agent_1": 0}) for _ in range(4)]
    assert [step[0]["status"].tolist() for step in steps[1:]] == [[TERMINATED, ACTS], [IDLE, ACTS], [IDLE, TRUNCATED]]
    assert steps[-1][3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"possible_agents": []}, "Set possible_agents"),
        ({"reset": lambda self, seed=None: {}}, "reset of Broken gave .* observations, infos"),
        ({"reset": lambda self: None}, "takes no seed"),
        ({"pay": lambda self, actions: 1.0}, "gave a float as rewards"),
        ({"pay": lambda self, actions: {"stranger": 1}}, "agent 'stranger' that possible_agents lacks"),
        ({"pay": lambda self, actions: {"agent_0": [1, 2]}}, "reward of agent_0 .* Give one number"),
        ({"info": lambda self, agent: {"action_mask": np.zeros(2)}}, "For agent_0 .* allows no action"),
        ({"info": lambda self, agent: {"action_mask": np.ones(3)}}, "For agent_0 .* Give 2 entries"),
    ],
)
def test_a_broken_env_is_named(changes, message):
    with pytest.raises(UsageError, match=message):
        env = adapted_game(type("Broken", (envs.Forever,), changes)())
        env.reset()
        env.step({"agent_0": 0, "agent_1": 0})


def test_a_turn_based_env_that_ends_at_once_still_pays_and_one_that_miscounts_is_refused():
    class Abrupt(envs.Nim):
        def step(self, action):
            super().step(action)
            self.agents = self.agents if self.heap else []

    class Forgetful(envs.Nim):
        def _accumulate_rewards(self):
            pass

    def returns(env):
        env.reset(seed=0)
        while not (result := env.step({"player_0": 1, "player_1": 1}))[2]:
            pass
        return result[4][RETURNS]

    assert returns(adapted_game(Abrupt())) == returns(adapted_game(envs.Nim())) != {"player_0": 0, "player_1": 0}
    with pytest.raises(UsageError, match=r"last\(\) pays player_. 0, but .* add up to -1"):
        returns(adapted_game(Forgetful()))


@pytest.mark.parametrize("env", [envs.Comings, envs.Turns])
def test_returns_match_a_naive_estimate_for_each_agent(env, monkeypatch):
    returns, checked = Learner.returns, []

    def compared(learner, moves, values):
        found, factor = returns(learner, moves, values), learner.streams.reward_factor
        now, later = (learner.in_rewards(learner.policy.evaluate(moves[x]).values) for x in ("obs", "next_obs"))
        for seat in np.unique(moves["seat"]):
            advantage = 0
            for row in np.flatnonzero(moves["seat"] == seat)[::-1]:
                delta = moves["rewards"][row] * factor + 0.9 * later[row] * ~moves["is_terminal"][row] - now[row]
                advantage = delta + 0.9 * 0.7 * advantage * ~moves["is_last"][row]
                checked.append(abs(found[row] - now[row] - advantage))
        return found

    monkeypatch.setattr(Learner, "returns", compared)
    ippo.learn(env=env, total_timesteps=3 * 46, num_env=2, nsteps=23, gamma=0.9, lam=0.7, num_layers=0, seed=0)
    assert len(checked) > 100 and max(checked) < 1e-4


def test_a_move_that_outlasts_an_update_keeps_the_likelihood_that_it_had(monkeypatch):
    choose, returns, likelihoods, errors = Learner.choose, Learner.returns, [], []

    def noting(learner, obs, mask, memory):
        samples, columns = choose(learner, obs, mask, memory)
        likelihoods.append(learner.policy.evaluate(obs, samples, mask=mask).neglogps)
        return samples, columns | {"true": likelihoods[-1], "update": np.full(len(obs), learner.run.update)}

    def comparing(learner, moves, values):
        errors.extend(abs(moves["neglogps"] - moves["true"])[moves["update"] < learner.run.update])
        return returns(learner, moves, values)

    monkeypatch.setattr(Learner, "choose", noting)
    monkeypatch.setattr(Learner, "returns", comparing)
    ippo.learn(env=envs.Turns, total_timesteps=3 * 46, num_env=2, nsteps=23, lr=0.05, num_layers=0, seed=0)
    assert len(errors) >= 4 and max(errors) < 1e-5


def test_return_moments_are_debiased_and_have_a_floor():
    moments, alone = ReturnMoments(), kit.Communicator()
    assert (moments.mean, moments.std) == (0, 1)
    moments.update(np.array([5.0, 5.0]), alone)
    assert (moments.mean, moments.std) == pytest.approx((5, 0.1))
    moments.update(np.array([-1.0, 3.0]), alone)
    assert (moments.mean, moments.std) == pytest.approx((3, 6**0.5), rel=1e-4)


def test_sequences_stay_within_a_seat():
    assert sequences_of(np.array([0, 0, 0, 0, 2, 2, 2]), 3).tolist() == [[0, 1, 2], [1, 2, 3], [4, 5, 6]]


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_a_batch_has_nearly_all_moves_and_few_twice(count, usual):
    assert 0.9 * count <= batch_size_for(count, usual) <= 1.2 * count + 2
    assert batch_size_for(usual, usual) == usual
