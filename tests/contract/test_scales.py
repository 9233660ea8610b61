"""With its preset, each algorithm learns the same whatever the units of observations and rewards."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, run
from baselines._algorithms import ALGORITHMS, find_algorithm
from tests.contract.subjects import subject
from tests.demos.support import played
from tests.her.envs import AsGoalEnv

FACTORS, SHIFTS = np.array([1e-6, 1000.0]), np.array([30e-6, -5000.0])
CHANGES = {
    "ddpg": {"learning_starts": 64},
    "d4pg": {"max_action_grad_norm": None, "max_grad_norm": None},  # they only change what Adam then normalises
    "her": {"random_eps": 1},  # its first cycle acts before there are statistics
}


class Aim(gymnasium.Env):
    """Pays for pushing the way that the first number points. Episodes are cut short, so their last states count."""

    observation_space, length = spaces.Box(-np.inf, np.inf, (2,), np.float64), 6

    def __init__(self, is_continuous, reward_unit=None):
        self.action_space = spaces.Box(-1, 1, (1,)) if is_continuous else spaces.Discrete(2)
        self.reward_unit = reward_unit

    def in_units(self, state):
        return state if self.reward_unit is None else state * FACTORS + SHIFTS

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.state = 0, self.np_random.uniform(-1, 1, 2)
        return self.in_units(self.state), {}

    def step(self, action):
        reward = float(np.sum(action) * self.state[0]) * (self.reward_unit or 1)
        self.count, self.state = self.count + 1, self.np_random.uniform(-1, 1, 2)
        return self.in_units(self.state), reward, False, self.count == self.length, {}


class Goals(AsGoalEnv):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Dict(dict.fromkeys(self.observation_space, env.observation_space))

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.any(achieved_goal != desired_goal, axis=-1).astype(float) * (self.env.reward_unit or 1)


def train(alg, env_id, steps, **keywords):
    count = 2 if subject(alg).uses_env else 1
    return find_algorithm(alg).learn(env=env_id, total_timesteps=steps, seed=0, num_env=count, **keywords)


def register(monkeypatch, make):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", gymnasium.envs.registration.EnvSpec("Mine-v0", make))


def network_weights(model):
    weights = model.get_state()["weights"]
    return np.concatenate([np.ravel(array) for name, array in weights.items() if "atoms" not in name])


@pytest.mark.parametrize(("alg", "reward_unit"), list(zip(ALGORITHMS, [1000, 0.001] * len(ALGORITHMS), strict=False)))
def test_a_run_in_any_units_is_the_run_in_units_near_1(alg, reward_unit, monkeypatch):
    tested, models = subject(alg), []
    keywords = {name: value for name, value in tested.small.items() if name not in ("v_min", "v_max")}
    keywords |= CHANGES.get(alg, {})
    seen = []
    keywords["options"] = RunOptions(
        callbacks=[lambda status: None if seen else seen.append(network_weights(status.model))]
    )
    for unit in (None, reward_unit):
        env = Aim(tested.is_continuous, unit)
        register(monkeypatch, lambda env=env: copy.deepcopy(Goals(env) if alg == "her" else env))
        env.action_space.seed(0)
        shown = {"expert_path": played(env, lambda _, env=env: env.action_space.sample())}
        models.append(train(alg, "Mine-v0", 256, **keywords, **(shown if tested.keywords_for(env) else {})))
    plain, other = map(network_weights, models)
    assert np.linalg.norm(other - plain) < 0.05 * np.linalg.norm(plain - seen[0])


def test_an_export_and_a_loaded_model_take_the_envs_own_units(monkeypatch):
    register(monkeypatch, lambda: Aim(True, 1000))
    small = subject("sac").small | {"gradient_steps": 8, "batch_size": 32, "lr": 0.01, "gamma": 0.5}
    train("sac", "Mine-v0", 600, log_path="run", **small)
    model = baselines.load("run")
    pushes = model.predict(Aim(True, 1000).in_units(np.array([[-0.8, 0.0], [0.8, 0.0]])))[0].ravel()
    assert pushes[0] < -0.5 < 0.5 < pushes[1]
    baselines.export(model, "policy.onnx")  # which holds itself against predict


class Shop(gymnasium.Env):
    """One step. Action 0 pays `prize` with this `chance`, and action 1 pays `sure`."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, prize, chance, sure):
        self.prize, self.chance, self.sure = prize, chance, sure

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        paid = self.sure if action else self.prize * (self.np_random.random() < self.chance)
        return np.ones(1, np.float32), float(paid), True, False, {}


@pytest.mark.parametrize(
    ("alg", "offer", "keywords"),
    [
        ("ppo2", (1010, 1, 1000), {"nsteps": 64}),  # both would be clipped to the same reward
        ("deepq", (1000, 0.1, 60), {"train_freq": 256, "exploration_final_eps": 1, "checkpoint_freq": None}),
    ],
)
def test_the_better_mean_wins_whatever_the_size_of_rewards(alg, offer, keywords, monkeypatch):
    register(monkeypatch, lambda: Shop(*offer))
    model = train(alg, "Mine-v0", 2000 if alg == "ppo2" else 8000, **keywords)
    if alg == "ppo2":
        assert model.step(np.zeros((200, 1), np.float32))[0].mean() < 0.1
    assert model.predict(np.ones(1))[0] == 0


def test_options_in_the_units_of_reward_keep_them(monkeypatch):
    register(monkeypatch, lambda: Aim(True, 1000))
    assert train("sac", "Mine-v0", 0, num_hidden=4).spec.normalizer.ret_rms is not None
    assert train("sac", "Mine-v0", 0, num_hidden=4, ent_coef=5).spec.normalizer.ret_rms is None


@pytest.mark.parametrize("alg", ["r2d2", "c51"])
def test_a_run_resumes_with_the_normaliser_that_it_had(alg, monkeypatch):
    register(monkeypatch, lambda: Aim(False, 1000))
    run.main([f"--alg={alg}", "--env=Mine-v0", "--num_timesteps=128", "--log_path=run"])
    normalizer = run.main(["--resume", "--num_timesteps=256", "--log_path=run"]).spec.normalizer
    assert (normalizer.gamma, normalizer.ret_rms is None) == ((0.997, False) if alg == "r2d2" else (0.99, True))


def test_the_model_in_checkpoint_path_decides_whether_the_run_normalises():
    flags = ["--alg=deepq", "--env=CartPole-v1", "--num_timesteps=32", "--checkpoint_path=best"]
    run.main([*flags, "--normalize=false"])
    assert run.main(flags).spec.normalizer is None


def test_a_clone_is_not_swamped_by_what_its_expert_never_moved(monkeypatch):
    class OnALine(Aim):
        observation_space = spaces.Box(-50, 50, (2,), np.float64)

        def in_units(self, state):
            return state * [1, 0]

    register(monkeypatch, lambda: OnALine(True))
    model = train("bc", "Mine-v0", 1, expert_path=played(OnALine(True), lambda obs: np.float32(obs[:1])))
    assert model.spec.encode_raw(np.array([0.0, 5.0]))[0][0, 1] == pytest.approx(0.1)
