"""Demonstrations in a replay's batches."""

import dataclasses

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError, kit
from baselines._algorithms import find_algorithm
from baselines.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from tests.contract.subjects import learn, subject
from tests.envs import Counter, Masked, Noise
from tests.hindsight.envs import Trail
from tests.rank_pair import run_on_two_ranks
from tests.replay.expert import fill, write_expert

ALGS = ("sac", "tqc", "crossq", "td3", "ddpg", "d4pg", "mpo", "deepq", "c51", "qrdqn", "iqn", "rainbow", "apex")
RNG = np.random.default_rng


def filled(env=None, steps=20, **keywords):
    usual = {"expert_path": write_expert(), "normalize": False, "num_hidden": 2, "seed": 0}
    return fill(env=env or Counter(), total_timesteps=steps, **usual | keywords).replay


def expert_slots(replay):
    return replay.table.capacity + np.arange(len(replay.demonstrations))


def played(env):
    """One episode of action 0, and its observations."""
    obs, rewards, infos, is_over = [env.reset(seed=0)[0]], [], [], False
    while not is_over:
        shown, reward, terminated, truncated, info = env.step(0)
        obs, rewards, infos, is_over = [*obs, shown], [*rewards, reward], [*infos, info], terminated or truncated
    return kit.recorded_episode("An episode", obs, [0] * len(rewards), rewards, infos, terminated), obs


def first_batches(monkeypatch, alg, **keywords):
    """Those of the algorithm's first gradient steps, which end the run, and its agent."""

    def update(batches, *_, **__):
        raise InterruptedError(batches, kit.current_run().model.agent)

    monkeypatch.setattr(kit.Run, "compile_steps", lambda *_, **__: update)
    is_box = subject(alg).is_continuous
    env = Counter(action_space=spaces.Box(0, 8, (1,)) if is_box else spaces.Discrete(2, start=5))
    keywords |= {"expert_path": write_expert(action=[6.0] if is_box else 6), "batch_size": 16, "n_step": 1}
    with pytest.raises(InterruptedError) as stop:
        learn(alg, None, env, keywords=keywords)
    return stop.value.args


@pytest.mark.parametrize("alg", ALGS)
def test_each_algorithm_gets_exactly_the_share_with_actions_in_its_own_units(monkeypatch, alg):
    batches, agent = first_batches(monkeypatch, alg, expert_share=0.375)
    is_shown = batches.obs[..., 0] < 0
    assert (is_shown.sum(axis=1) == 6).all()
    assert (batches.actions[is_shown] == (0.5 if subject(alg).is_continuous else 1)).all()
    assert np.array_equal(batches.returns[is_shown], -batches.obs[is_shown][:, 0])
    if alg == "d4pg":  # the env's own returns are at most 3
        assert agent.atoms.ends()[1] > 23


def test_ddpg_scales_the_experts_rewards_and_takes_its_observations_into_the_statistics(monkeypatch):
    batches, agent = first_batches(monkeypatch, "ddpg", reward_scale=10.0)
    assert np.array_equal(batches.returns, 10 * np.where(batches.obs < 0, -batches.obs, 1)[..., 0])
    assert agent.observation_moments.std[0] > 1  # the env shows only 0, 1 and 2


def test_the_demonstrations_are_drawn_evenly_and_never_overwritten():
    replay = filled(DummyVecEnv([Counter] * 2), steps=40, buffer_size=6)
    obs = replay.sample(RNG(0), (500, 8), 0.5).obs[..., 0]
    values, counts = np.unique(obs[:, :2], return_counts=True)
    assert values.tolist() == [-12, -11, -3, -2, -1] and counts.min() > 160 and obs[:, 2:].min() == 0
    assert len(replay) == 6 and (filled(expert_share=1).sample(RNG(0), (8,), 0.5).obs < 0).all()
    assert len(filled(expert_episodes=1).demonstrations) == 3


@pytest.mark.parametrize("bootstraps", [True, False])
def test_n_step_returns_stay_within_the_experts_episodes(bootstraps):
    replay = filled(DummyVecEnv([Counter] * 2), bootstrap_time_limits=bootstraps)
    slots = np.array([0, *expert_slots(replay)])
    batch = replay.transitions(slots, 0.5, 2)
    assert batch.returns.tolist() == [1.5, 2, 3.5, 3, 17, 12]
    assert batch.discounts.tolist() == [0.25, 0.25, 0, 0, 0.25 * bootstraps, 0.5 * bootstraps]
    assert batch.next_obs[:, 0].tolist() == [2, -3, -4, -4, -13, -13]
    ends, counts = replay.window_ends(slots, 2)
    assert replay.rewards(ends).tolist() == [1, 2, 3, 3, 12, 12] and counts.tolist() == [2, 2, 2, 1, 2, 1]
    assert np.array_equal(replay.returns(slots, 0.5, 2)[2], ends)
    assert replay.obs(replay.following(slots[:2], 2))[..., 0].tolist() == [[0, 1], [-1, -2]]


def test_a_lost_life_ends_a_return():
    demos = dataclasses.replace(kit.read_demonstrations(write_expert()), lengths=np.array([5]), returns=None)
    replay = filled(expert_path=demos)
    assert replay.transitions(expert_slots(replay), 1, 3).returns.tolist() == [6, 5, 3, 23, 12]


def test_priorities_choose_within_each_part_and_the_weights_keep_the_share():
    replay = filled(steps=4, alpha=1.0)
    replay.priorities.update(np.array([0, 1, 2, 3, *expert_slots(replay)]), np.array([1, 1, 1, 97, 6, 1, 1, 1, 1]) / 7)
    slots, weights = replay.draw(RNG(0), (2000, 8), beta=1)
    assert (slots[:, :2] >= 50).all() and (slots[:, 2:] < 4).all()
    assert np.mean(slots[:, :2] == 50) == pytest.approx(0.6, abs=0.02)
    chances = {0: 0.01 * 4, 3: 0.97 * 4, 50: 0.6 * 5, 51: 0.1 * 5}  # over those of a uniform draw
    for slot, chance in chances.items():
        np.testing.assert_allclose(weights[slots == slot], 0.04 / chance, rtol=1e-5)
    assert weights[:, :2].sum() / weights.sum() == pytest.approx(0.25, abs=0.03)


def test_demonstrations_are_normalised_by_the_present_statistics_and_bound_the_scale_of_rewards():
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.wrappers.TransformReward(Counter(), lambda _: 0.0)]))
    replay = filled(env, normalize=None)
    batch, raw = replay.transitions(expert_slots(replay), 0.5), np.float32([[-1], [-2], [-3], [-11], [-12]])
    np.testing.assert_allclose(batch.obs, env.normalize_obs(raw), rtol=1e-6)
    np.testing.assert_allclose(batch.returns, -raw[:, 0] * env.cliprew / 12, rtol=1e-6)
    assert env.ob_rms.mean[0] == pytest.approx((raw.sum() + 21) / 26, abs=0.01)


def test_images_and_masks_in_a_dict_come_back_as_they_were():
    space = spaces.Dict(action_mask=spaces.MultiBinary(2), view=spaces.Box(0, 255, (36, 36, 2), np.uint8))
    demos, obs = played(Noise(space, spaces.Discrete(2), length=20))
    env = gymnasium.wrappers.TransformObservation(
        Noise(space, spaces.Discrete(2)), lambda x: x | {"action_mask": np.int8([1, 1])}, space
    )
    replay = filled(env, 4, expert_path=demos, mask_actions=True, network="mlp")
    batch = replay.transitions(np.array([*expert_slots(replay), 0]), 0.5)
    assert np.array_equal(batch.next_obs[:-1], [np.append(x["view"], x["action_mask"]) for x in obs[1:]])
    masks = [x["action_mask"].tolist() for x in obs[1:]]
    assert [0, 0] in masks and batch.next_mask[:-1].tolist() == [mask if any(mask) else [1, 1] for mask in masks]


def test_hindsight_gives_demonstrations_goals_from_their_own_episodes():
    demos, _ = played(Trail(name=7))
    replay = filled(Trail(), expert_path=demos, hindsight="future", expert_share=0.5)
    batch = replay.sample(RNG(0), (200,), 0.5)
    achieved, goals = batch.next_obs[:, :3], batch.next_obs[:, 3:6]
    assert achieved[:, 0].tolist() == goals[:100, 0].tolist() + [0] * 100 == [7] * 100 + [0] * 100
    is_reached = (achieved == goals).all(axis=1)[:100]
    assert 0 < is_reached.mean() < 1
    np.testing.assert_allclose(batch.returns[:100], is_reached - 1 - achieved[:100, 2] / 64)

    with pytest.raises(UsageError, match="in demonstrations too"):
        filled(Trail(), expert_path=dataclasses.replace(demos, infos=None), hindsight="future")


def test_a_resume_needs_the_same_demonstrations_and_a_later_run_may_take_the_replay_without_them():
    filled(log_path="run")
    with pytest.raises(UsageError, match="expert_path was 5 steps with the checksum"):
        filled(steps=30, log_path="run", resume=True, expert_path=write_expert("other.npz", pay=2))
    assert len(filled(steps=30, log_path="run", resume=True, expert_path=write_expert("moved.npz"))) == 30
    replay = filled(steps=1, load_path="run", load_replay=True, expert_path=None)
    assert replay.demonstrations is None and len(replay) == 31 and replay.table["obs"].min() == 0
    assert len(filled(steps=1, load_path="run", load_replay=True)) == 31


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"expert_path": None, "expert_share": 0.5}, "expert_share needs demonstrations"),
        ({"expert_share": 0.01}, "no place among the 8 transitions"),
        ({"expert_share": 0}, "expert_share"),
        ({"extra_column": True}, "lack this replay's column extra"),
        ({"env": Masked(spaces.Discrete(2)), "mask_actions": True}, "need the masks of the demonstrations"),
        ({"env": Counter(action_space=spaces.Discrete(1))}, "doesn't fit this env"),
        ({"env": Counter(action_space=spaces.Box(-9, 9, (1,)))}, "it has discrete ones"),
        ({"env": VecFrameStack(VecNormalize(DummyVecEnv([Counter])), 2), "normalize": None}, "outermost wrapper"),
        ({"expert_path": kit.recorded_episode("It", [[0.0]], [0])}, "needs rewards and next_observations and term"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        filled(**keywords)


def test_replays_of_other_kinds_take_no_demonstrations():
    assert not any("expert_share" in find_algorithm(alg).options for alg in ("her", "acer", "ppo2", "cql"))
    with pytest.raises(UsageError, match="r2d2 has another kind"):
        learn("r2d2", None, Counter(), keywords={"expert_path": write_expert()})


def test_two_ranks_learn_alike_and_resume_exactly_with_priorities_and_a_normaliser():
    write_expert()
    assert run_on_two_ranks("tests.replay.ranks").count("All checks hold.") == 2
