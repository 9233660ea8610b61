import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import NonFiniteError, UsageError, c51, iqn, kit, rainbow, run
from baselines.common.vec_env import DummyVecEnv
from tests.distributional.runs import learn
from tests.envs import Counter, Endless, Masked
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows

ALL = ["c51", "qrdqn", "iqn", "rainbow"]


class Bet(Counter):
    """One step. Action 0 pays 8 one time in four and otherwise 0, and action 1 pays their mean of 2."""

    def __init__(self):
        super().__init__(length=1, offset=1)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, 2.0 if action else 8.0 * (self.np_random.random() < 0.25), *rest


class Lottery(Counter):
    """One step. Action 0 pays 1 one time in ten, and action 1 a sure 0.14."""

    def __init__(self):
        super().__init__(length=1, offset=1)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, 0.14 if action else float(self.np_random.random() < 0.1), *rest


class Lock(Counter):
    """Pays 5 for the four actions of its code. A wrong one pays 1 and ends the episode."""

    code = (1, 0, 0, 1)

    def __init__(self):
        super().__init__(length=4)
        self.observation_space = spaces.Discrete(5)

    def observe(self):
        return self.count

    def step(self, action):
        is_wrong = action != self.code[self.count]
        obs, _, is_open, *rest = super().step(action)
        return obs, 1.0 if is_wrong else 5.0 * is_open, bool(is_wrong or is_open), *rest


@pytest.fixture
def updates(monkeypatch):
    """The batches, importance weights and new priorities of each update."""
    calls, compile_steps = [], kit.Run.compile_steps

    def compile_with_spy(run, step):
        update = compile_steps(run, step)

        def spy(batches, weights, *rest, **keywords):
            metrics = update(batches, weights, *rest, **keywords)
            calls.append((batches, weights, metrics["priorities"]))
            return metrics

        return spy

    monkeypatch.setattr(kit.Run, "compile_steps", compile_with_spy)
    return calls


@pytest.mark.filterwarnings("error::UserWarning")  # most returns are exactly v_min, which is harmless
@pytest.mark.parametrize(
    ("alg", "keywords"),
    [("c51", {}), ("qrdqn", {"kappa": 0}), ("iqn", {"kappa": 0, "num_cosines": 16, "hiddens": [32], "num_hidden": 32})],
)
def test_a_two_point_reward_is_recovered_and_told_from_its_mean(alg, keywords):
    pace = {"train_freq": 100, "gradient_steps": 50, "batch_size": 32, "buffer_size": 4000, "lr": lambda f: 0.02 * f}
    model = learn(alg, Bet(), 4000, exploration_final_eps=1, **pace, **keywords)
    returns, probabilities = model.distribution(np.ones(1))
    masses = [(probabilities * (np.abs(returns - value) < 0.3)).sum(axis=1) for value in (0, 2, 8)]
    np.testing.assert_allclose(np.transpose(masses), [[0.75, 0, 0.25], [0, 1, 0]], atol=0.07)


@pytest.mark.parametrize(("alg", "keywords", "action"), [("qrdqn", {}, 1), ("iqn", {}, 1), ("qrdqn", {"kappa": 1}, 0)])
def test_a_sure_reward_is_preferred_to_a_lottery_that_pays_less(alg, keywords, action):
    pace = {"train_freq": 200, "gradient_steps": 30, "batch_size": 64, "buffer_size": 2000, "lr": lambda f: 0.02 * f}
    model = learn(alg, Lottery(), 2000, exploration_final_eps=1, **pace, **keywords)
    assert model.predict(np.ones(1))[0] == action


@pytest.mark.parametrize("alg", ["qrdqn", "iqn", "rainbow"])  # whose agent is c51's
def test_a_late_reward_is_preferred_to_a_small_early_one(alg):
    pace = {"lr": lambda f: 0.03 * f, "gradient_steps": 4, "buffer_size": 2000, "num_hidden": 16}
    model = learn(alg, Lock(), 2000, gamma=0.9, exploration_final_eps=0.5, **pace)
    assert model.predict(np.arange(4))[0].tolist() == list(Lock.code)
    assert model.value(np.array([3])) == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("alg", ["iqn", "rainbow"])
def test_the_atari_preset_trains_on_images(alg, capfd):
    small = ["--convs=[[2,8,8]]", "--hiddens=[4]", "--buffer_size=50", "--batch_size=2", "--learning_starts=8"]
    flags = [f"--alg={alg}", "--env=PongNoFrameskip-v4", "--num_timesteps=16", "--log_path=run"]
    pytest.importorskip("ale_py")
    model = run.main([*flags, *small])
    assert int(model.agent.optimizer.steps) == 2 and "grappler" not in capfd.readouterr().err
    assert model.distribution(np.zeros((84, 84, 4), np.uint8)).returns.shape[0] == 6


def test_a_support_that_is_too_narrow_gets_one_warning_and_the_end_mass_is_logged():
    pace = {"train_freq": 100, "gradient_steps": 100, "lr": 0.02}
    with pytest.warns(UserWarning, match="above v_max=3. Raise v_max") as caught:
        learn("c51", Endless(), 1400, v_max=3, **pace)
    row = read_rows("run/progress.csv")[-1]
    assert sum("v_max" in str(warning.message) for warning in caught) == 1
    assert [float(row[key]) for key in ("mass_at_v_min", "mass_at_v_max", "mean_q")] == pytest.approx(
        [0, 1, 3], abs=0.01
    )


@pytest.mark.parametrize("alg", ALL)
@unoptimized_graphs()
def test_epsilon_beta_and_the_pace_count_the_steps_of_all_envs_and_draws_follow_the_latest_priorities(alg, updates):
    class Slots(Counter):
        """The observation is the slot in the replay."""

        def observe(self):
            return np.float32([3 * self.count + self.offset])

    seen = {}

    def look(status):
        model = status.model
        seen[status.steps] = (
            int(model.agent.optimizer.steps),
            model.agent.target.action_value.weights[-1].numpy().tobytes(),
            model.policy.epsilon,
        )

    pace = {"train_freq": 6, "gradient_steps": 2, "target_update_interval": 18, "learning_starts": 20}
    rates = {"exploration_fraction": 0.5, "exploration_final_eps": 0.5}
    drawing = {"prioritized_replay": True, "prioritized_replay_alpha": 0.7, "batch_size": 200}
    env = DummyVecEnv([lambda index=index: Slots(1000, offset=index) for index in range(3)])
    learn(alg, env, 60, {"callbacks": look}, activation="relu", **pace, **rates, **drawing)
    steps, _, epsilons = zip(*seen.values(), strict=True)
    assert steps == (0, 0, 0, 2, 4, 6, 8, 10, 12, 14) and epsilons == pytest.approx([0.9, 0.8, 0.7, 0.6, *[0.5] * 6])
    assert [step for step in list(seen)[1:] if seen[step][1] != seen[step - 6][1]] == [36, 54]

    priorities, highest = np.ones(24), 1
    for step, (batches, weights, losses) in zip(range(24, 61, 6), updates, strict=True):
        slots = batches.obs[..., 0].astype(int)
        expected = priorities[slots] ** (-0.7 * (0.4 + 0.6 * step / 60))
        np.testing.assert_allclose(weights, expected / expected.max(axis=1, keepdims=True), rtol=1e-5)
        priorities[slots], highest = losses, max(highest, losses.max())
        priorities = np.append(priorities, [highest] * 6)
    assert weights.min() < 0.9


@unoptimized_graphs()
def test_no_forbidden_action_is_taken_or_valued_at_the_end_of_n_steps(updates):
    class ShowsItsMask(Masked):
        def step(self, action):
            _, *rest = super().step(action)
            return np.float32([self.masks[0] @ 2 ** np.arange(5)]), *rest

    env = DummyVecEnv([lambda: ShowsItsMask(terminated=False)] * 2)
    model = learn("rainbow", env, 200, mask_actions=True, gamma=0.9, v_min=-30, exploration_final_eps=0.3)
    for batches, *_ in updates:
        assert np.array_equal(batches.next_mask @ 2 ** np.arange(5), batches.next_obs[..., 0])
    assert min(batches.discounts.min() for batches, *_ in updates) == pytest.approx(0.9**3)
    assert len(baselines.evaluate(model, Masked(), episodes=3).returns) == 3


@pytest.mark.filterwarnings("ignore:The run ends")
def test_only_the_first_env_explores_when_the_spread_is_wide():
    env = DummyVecEnv([lambda: Endless(action_space=spaces.Discrete(3))] * 2)
    learn("c51", env, 64, exploration_fraction=0, exploration_final_eps=0.8, exploration_spread=100)
    assert [len(set(each.actions)) for each in env.envs] == [3, 1]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@unoptimized_graphs()
def test_a_diverging_run_says_so_with_prioritised_replay_too():
    with pytest.raises(NonFiniteError, match="loss is not finite"):
        learn("rainbow", "CartPole-v1", 200, lr=1e30, activation="relu")


def test_a_model_with_the_default_layers_loads_into_learn():
    keywords = {"env": "CartPole-v1", "total_timesteps": 0, "preset": False}
    c51.learn(seed=0, **keywords).save("model")
    assert np.array_equal(flat_weights(c51.learn(load_path="model", **keywords)), flat_weights(baselines.load("model")))


def test_the_command_keeps_the_quantiles_that_a_loaded_model_acts_on():
    iqn.learn(env="CartPole-v1", total_timesteps=0, hiddens=[], num_action_quantiles=3).save("model")
    assert run.main(["--load_path=model", "--num_timesteps=0"]).distribution([0, 0, 0, 0]).returns.shape == (2, 3)


@pytest.mark.parametrize("alg", ALL)
@pytest.mark.parametrize("keywords", [{"exploration_spread": 7}, {"prioritized_replay_alpha": 1}])
def test_options_that_would_do_nothing_are_refused(alg, keywords):
    plain = {"exploration_fraction": 0, "exploration_final_eps": 0, "prioritized_replay": False}
    with pytest.raises(UsageError, match=next(iter(keywords))):
        learn(alg, Counter(), 0, **plain, **keywords)


@pytest.mark.filterwarnings("ignore:The run ends")
@pytest.mark.parametrize(
    ("keywords", "epsilons"),
    [
        ({}, [0, 0, 0]),
        ({"noisy_sigma": None}, [0.604, 0.208, 0.01]),
        ({"noisy_sigma": None, "exploration_fraction": 0, "exploration_final_eps": 0}, [0, 0, 0]),
    ],
)
def test_without_noisy_layers_rainbow_takes_random_actions_as_c51_does(keywords, epsilons):
    seen = []
    callbacks = [lambda status: seen.append(status.model.policy.epsilon)]
    rainbow.learn(env=Counter(), total_timesteps=100, hiddens=[], preset=False, callbacks=callbacks, **keywords)
    assert seen[:3] == pytest.approx(epsilons)
