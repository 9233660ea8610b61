"""Presets free a run of the units of observations and rewards. test_contract.py shows it for each algorithm."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import run
from baselines._algorithms import find_algorithm
from tests.contract.envs import Aim
from tests.contract.subjects import subject
from tests.demos.support import played


def train(alg, env_id, steps, **keywords):
    count = 2 if subject(alg).uses_env else 1
    return find_algorithm(alg).learn(env=env_id, total_timesteps=steps, seed=0, num_env=count, **keywords)


def register(monkeypatch, make):
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", gymnasium.envs.registration.EnvSpec("Mine-v0", make))


def test_an_export_and_a_loaded_model_take_the_envs_own_units(monkeypatch):
    register(monkeypatch, lambda: Aim(True, 1000))
    small = subject("sac").small | {"gradient_steps": 8, "batch_size": 32, "lr": 0.01, "gamma": 0.5}
    train("sac", "Mine-v0", 600, log_path="run", **small)
    model = baselines.load("run")
    env = Aim(True, 1000)
    pushes = env.push_of(model.predict(env.in_units(np.array([[-0.8, 0.0], [0.8, 0.0]])))[0])
    assert pushes[0].max() < -0.5 < 0.5 < pushes[1].min()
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
    model = train("bc", "Mine-v0", 1, expert_path=played(OnALine(True), lambda obs: obs))
    assert model.spec.encode_raw(np.array([0.0, 5.0]))[0][0, 1] == pytest.approx(0.1)
