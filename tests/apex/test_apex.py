import numpy as np
import pytest

from baselines import apex, kit, r2d2
from baselines.apex import defaults
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from baselines.kit import tf
from tests.apex.subject import SUBJECT
from tests.deepq.runs import spy_on_tracked
from tests.envs import Counter, Masked
from tests.learning import check_cartpole
from tests.r2d2.subject import SUBJECT as R2D2

pytestmark = pytest.mark.filterwarnings("ignore:The run ends at step")
ENVS = {
    "time limits": {"env": "CartPole-v1", "env_kwargs": {"max_episode_steps": 13}, "num_env": 2},
    "masks": {"env": lambda: Masked(terminated=False), "num_env": 2, "mask_actions": True},
}
FROZEN = {"total_timesteps": 96, "learning_starts": 1000, "seed": 0, "preset": False}


def as_tensors(batch):
    return type(batch)(*(None if column is None else tf.constant(column) for column in batch))


@pytest.mark.parametrize("env", ENVS)
def test_the_actors_priorities_are_those_of_a_frozen_learner(env, monkeypatch):
    tracked = spy_on_tracked(monkeypatch)
    agent = apex.learn(**SUBJECT.small | FROZEN | ENVS[env] | {"actor_steps": 48, "n_step": 3}).agent
    replay = tracked["replay"]
    errors = agent.update(as_tensors(replay.transitions(np.arange(96), 0.99, 3)), tf.ones(96), 0.0)["errors"]
    found = replay.priorities.get_state()["masses"][:96] ** (1 / 0.6)
    assert len(np.unique(found)) > 3
    np.testing.assert_allclose(found, np.abs(errors), atol=1e-5)


@pytest.mark.parametrize("env", ENVS)
def test_so_are_r2d2s(env, monkeypatch):
    tracked = spy_on_tracked(monkeypatch)
    agent = r2d2.learn(**R2D2.small | FROZEN | ENVS[env] | {"lag": 1}).agent
    replay = tracked["replay"]
    slots = np.unique(replay.draw(np.full((1, 200), 0.5), beta=1)[0])
    batch = type(stack := replay.sequences(slots[None], 0.997))(*(x if x is None else x[0] for x in stack))
    wanted = agent.update(as_tensors(batch), tf.ones(len(slots)), 0.0)["priorities"]
    assert len(slots) > 20
    np.testing.assert_allclose(replay.priorities.get_state()["masses"][slots] ** (1 / 0.9), wanted, atol=2e-4)


def test_a_last_observation_is_valued_as_the_normaliser_shows_it():
    agent = apex.learn(**SUBJECT.small | FROZEN | ENVS["time limits"] | {"normalize": True}).agent
    env = VecNormalize(make_vec_env("CartPole-v1", None, 2, 0, env_kwargs={"max_episode_steps": 3}))
    explorer = kit.QExplorer(env, agent.policy, np.random.default_rng(0), notes_values=True)
    explorer.begin(env.reset())
    for step in explorer.collect(7, epsilon=0.5):
        wanted = agent.policy.q_values(env.normalize_obs(step["next_obs"])).max(axis=1)
        np.testing.assert_allclose(step["next_value"], wanted, atol=1e-5)


def test_each_env_keeps_its_rate_of_the_paper():
    envs = [Counter(length=1, action_space=Masked().action_space) for _ in range(4)]
    keywords = FROZEN | {"total_timesteps": 16_000, "learning_starts": 10**6, "actor_steps": 50}
    apex.learn(env=DummyVecEnv([lambda env=env: env for env in envs]), **SUBJECT.small | keywords)
    not_greedy = [1 - np.unique(env.actions, return_counts=True)[1].max() / len(env.actions) for env in envs]
    rates = 0.8 * np.array([0.4, 0.04716, 0.00556, 0.00066])
    assert (np.abs(not_greedy - rates) < 3 * np.sqrt(rates / 4000)).all()


@pytest.mark.xla
def test_it_learns_with_a_lag():
    keywords = defaults.classic_control() | {"lr": 1e-3, "exploration_eps": 0.2}
    check_cartpole(apex.learn, lag=2, **keywords)
