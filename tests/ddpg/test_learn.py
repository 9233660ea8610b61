import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, ddpg, kit, run
from baselines._envs import drawing
from baselines.common import models
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import DummyVecEnv, VecNormalize
from tests.envs import Counter, Noise
from tests.learning import check_identity
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import episodes_in, flat_weights, read_rows, stop_at

UNIT = spaces.Box(-1, 1, (1,))
SMALL = {"preset": False, "batch_size": 8, "nb_epoch_cycles": 2, "nb_rollout_steps": 10, "nb_train_steps": 1}
NO_UPDATES = {"nb_train_steps": 0, "num_layers": 0}


@pytest.fixture
def replays(monkeypatch):
    """Those of the runs in this test."""
    found, begin = [], kit.Replay.begin
    monkeypatch.setattr(kit.Replay, "begin", lambda self, obs: (found.append(self), begin(self, obs)))
    return found


def counter(*args, action_space=UNIT, **kwargs):
    return Counter(*args, action_space=action_space, **kwargs)


@unoptimized_graphs()
def learn(env, steps, network="mlp", options=None, **keywords):
    options = RunOptions(**{"log_path": "run"} | (options or {}))
    return ddpg.learn(network, env, 0, steps, options=options, **SMALL | keywords)


def column(key, folder="run"):
    return [float(row[key]) for row in read_rows(f"{folder}/progress.csv")]


def test_it_learns_the_identity():
    check_identity(ddpg.learn, "continuous", layer_norm=True, num_hidden=32, actor_lr=1e-3, critic_lr=3e-3)


@pytest.mark.parametrize(("terminated", "truncated", "target"), [(False, True, 10.9), (True, True, 1)])
def test_only_a_time_limit_bootstraps(terminated, truncated, target):
    env, settings = counter(1, terminated, truncated), {"num_layers": 0, "normalize_observations": False}
    start = learn(env, 0, **settings)
    start.weights["critic.0"].assign([[0], [0]])
    start.weights["target_critic.0"].assign([[10], [0]])  # the last observation is 1, and the next first is 0
    start.save("start")
    learn(env, 10, load_path="start", **settings)
    assert column("train/loss_critic") == pytest.approx([target**2])


def test_n_step_and_reward_scale_shape_the_targets_but_not_the_logged_returns():
    learn(counter(5), 10, n_step=5, reward_scale=10, gamma=1, batch_size=5000, num_layers=0)
    assert column("train/loss_critic") == pytest.approx([np.mean(np.square([10, 20, 30, 40, 50]))], rel=0.05)
    assert column("rollout/return") == column("rollout/return_history") == [5]


def test_the_command_trains_on_raw_mujoco_steps_and_saves_and_loads_everything(replays):
    flags = "--alg=ddpg", "--env=Reacher-v5", "--seed=0", "--num_hidden=8", "--learning_starts=0", "--nb_train_steps=2"
    flags += ("--normalize=false",)
    trained = run.main([*flags, "--num_timesteps=100", "--normalize_returns=true", "--save_path=m", "--log_path=run"])
    loaded = run.main(["--num_timesteps=0", "--load_path=m"])
    np.testing.assert_equal(loaded.get_state(), trained.get_state())
    saved = {name.partition(".")[0] for name in loaded.get_state()["weights"]}
    assert saved == {"actor", "critic", "target_actor", "target_critic", "observation_scale", "return_scale"}

    table, returns = replays[0].table, [r for r, _ in episodes_in("run")["0.0.monitor.csv"]]
    np.testing.assert_allclose(table["obs"][0], gymnasium.make("Reacher-v5").reset(seed=0)[0], rtol=1e-6)
    assert table["rewards"][:100].reshape(2, 50).sum(1) == pytest.approx(returns)
    assert column("rollout/return") == pytest.approx([np.mean(returns)]) and trained.spec.normalizer is None
    np.testing.assert_allclose(loaded.weights["observation_scale.0"], table["obs"][:100].mean(0), rtol=1e-3)


def test_under_vec_normalize_observations_are_standardised_once():
    model = learn(VecNormalize(DummyVecEnv([lambda: counter(offset=100)])), 10, **NO_UPDATES)
    assert model.observation_scale is None and baselines.load("run").observation_scale is None


@pytest.mark.parametrize(("bias", "expected"), [(0, [5, 1]), (20, [10, 3])])
def test_actions_span_bounds_that_are_not_centred(bias, expected):
    env = counter(action_space=spaces.Box(np.float32([0, -1]), np.float32([10, 3])))
    start = learn(env, 0, **NO_UPDATES)
    start.weights["actor.0"].assign([[0, 0]])
    start.weights["actor.1"].assign([bias, bias])
    start.save("start")
    model = learn(env, 10, load_path="start", noise_type="none", **NO_UPDATES)
    played = counter(action_space=env.action_space)
    baselines.evaluate(model, played, episodes=1)
    assert np.array([*env.actions, *played.actions]).tolist() == [expected] * 13


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"env": counter(action_space=spaces.Box(0, np.inf, (1,)))}, "ddpg needs finite action bounds"),
        ({"env": Counter()}, "ddpg needs Box actions.*Discrete"),
        *(
            ({"noise_type": text}, "adaptive-param_X, normal_X and ou_X")
            for text in ("gauss_0.1", "normal", "ou_-1", "ou_nan", "normal_0.1,normal_0.2", "")
        ),
        ({"popart": True}, "normalize_returns"),
        ({"network": models.mlp, "num_hiden": 3}, "Did you mean num_hidden"),
        ({"network": "lstm"}, "recurrent"),
        ({"buffer_size": 10**13}, "Set buffer_size"),
    ],
)
def test_refusals(keywords, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        learn(**{"env": counter(), "steps": 10} | keywords)
    assert not (tmp_path / "run").exists()


def test_the_network_may_be_a_factory():
    def factory(width=3):
        return lambda inputs: models.mlp(1, width)(inputs)

    learn(counter(), 0, models.mlp, num_hidden=5).save("registered")
    assert baselines.load("registered").weights["actor.0"].shape == (1, 5)
    assert learn(counter(), 0, factory, width=4).weights["critic.0"].shape == (2, 4)
    learn(counter(), 0, factory).save("own")
    assert baselines.load("own", network=factory).weights["actor.0"].shape == (1, 3)


def explored(noise_type, steps, **keywords):
    """[env, time], for two envs with one observation, whose episodes have 5 and 100 steps."""
    envs = [counter(5), counter(100)]
    for env in envs:
        env.observe = lambda: np.zeros(1, np.float32)
    learn(DummyVecEnv([lambda env=env: env for env in envs]), 2 * steps, noise_type=noise_type, **NO_UPDATES | keywords)
    return np.array([env.actions for env in envs])[..., 0]


def test_each_env_has_action_noise_of_its_own():
    actions = explored("normal_0.1", 500, nb_epoch_cycles=50)
    assert actions.std(axis=1) == pytest.approx([0.1, 0.1], rel=0.1) and abs(np.corrcoef(actions)[0, 1]) < 0.15
    assert column("rollout/actions_std") == pytest.approx([actions.std()])


def test_each_envs_walk_restarts_with_its_own_episode():
    short, long = explored("ou_0.2", 1000, nb_epoch_cycles=100)
    assert short.reshape(-1, 5).std(axis=0) == pytest.approx(0.02 * np.sqrt([1, 2, 3, 4, 5]), rel=0.15)
    assert np.diff(long.reshape(-1, 100)).std() == pytest.approx(0.02, rel=0.1)


def test_each_env_keeps_its_own_perturbation_for_an_episode():
    short, long = explored("adaptive-param_0.2", 20)
    assert len(set(long)) == 1 and len({*short, *long}) == 5 and not np.ptp(short.reshape(4, 5), axis=1).any()


def test_random_steps_come_first_and_only_then_gradient_steps():
    actions = explored("none", 30, learning_starts=40, nb_train_steps=1, actor_lr=0, nb_epoch_cycles=1)
    assert actions[:, :20].all() and actions[:, :20].std() > 0.4 and not actions[:, 20:].any()
    assert [row["train/loss_actor"] != "" for row in read_rows("run/progress.csv")] == [False, True, True]


def test_the_noise_adapts_at_the_first_gradient_step_of_a_cycle_and_then_at_each_interval():
    env = Noise(spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,)))  # no action can move by more than 2
    model = learn(
        env, 20, noise_type="adaptive-param_2", nb_train_steps=5, param_noise_adaption_interval=2, num_layers=0
    )
    assert column("param_noise_stddev") == pytest.approx([2 * 1.01**6]) and model.critic_optimizer.steps.numpy() == 10


@pytest.mark.parametrize(
    ("envs", "steps", "epochs", "gradient_steps", "logged"),
    [
        (4, 200, None, 1, [80, 160, 200]),
        (1, 3, None, 1, [10]),
        (1, None, 2, 0, [20, 40]),
        (1, 10**6, 2, 0, [20, 40]),
        (1, 30, 2, 0, [20, 30]),
    ],
)
def test_the_budget(envs, steps, epochs, gradient_steps, logged):
    venv = DummyVecEnv([counter] * envs)
    model = learn(venv, steps, nb_epochs=epochs, num_layers=0, nb_train_steps=gradient_steps)
    assert column("total/steps") == logged and column("total/epochs") == list(range(1, len(logged) + 1))
    assert sum(len(env.actions) for env in venv.envs) == logged[-1]
    assert model.actor_optimizer.steps.numpy() == gradient_steps * logged[-1] / (10 * envs)


def test_with_no_budget_there_is_a_default_number_of_epochs(monkeypatch):
    monkeypatch.setattr("baselines.ddpg.ddpg.DEFAULT_EPOCHS", 3)
    learn(counter(), None, **NO_UPDATES)
    assert column("total/steps") == [20, 40, 60]


class Lengthening(Counter):
    def reset(self, **keywords):
        self.length += 4
        return super().reset(**keywords)


def test_rollout_metrics_cover_the_epoch():
    env = Lengthening(0, action_space=UNIT)  # episodes end at steps 4, 12, 24, 40, 60 and 84
    model = learn(env, 80, normalize_returns=True, num_layers=0)
    nan, actions = np.nan, np.reshape(env.actions, (4, 20))
    expected = {
        "rollout/return": [6, 14, 20, nan],
        "rollout/return_std": [2, 2, 0, nan],
        "rollout/episode_steps": [6, 14, 20, nan],
        "rollout/episodes": [2, 2, 1, 0],
        "rollout/return_history": [6, 10, 12, 12],
        "rollout/return_history_std": np.sqrt([4, 20, 32, 32]),
        "rollout/actions_mean": actions.mean(1),
        "rollout/actions_std": actions.std(1),
        "total/episodes": [2, 4, 5, 5],
    }
    for key, values in expected.items():
        np.testing.assert_allclose(column(key), values, atol=1e-5, err_msg=key)
    assert column("rollout/Q_mean")[-1] == pytest.approx(model.value(np.arange(20)).mean())
    kinds = "obs_rms", "ret_rms", *(f"reference_{name}" for name in ("Q", "actor_Q", "action", "perturbed_action"))
    assert set(read_rows("run/progress.csv")[0]) - set(expected) == {
        *(f"{kind}_{figure}" for kind in kinds for figure in ("mean", "std")),
        *("train/loss_actor", "train/loss_critic", "train/param_noise_distance", "param_noise_stddev"),
        *("total/duration", "total/steps_per_second", "total/epochs", "total/steps", "rollout/Q_mean"),
        *("run/steps", "run/return", "run/seconds"),
    }


def test_evaluation_metrics_cover_all_its_episodes():
    eval_env = Lengthening(96, action_space=UNIT)  # two evaluations play 100, 104, and 112, 116 steps
    model = learn(counter(), 40, options={"eval_episodes": 2}, eval_env=eval_env, num_layers=0)
    assert column("eval/return") == column("eval_eprewmean") == [102, 114]
    assert column("eval/return_history") == [102, 108] and column("eval/episodes") == [2, 2]
    assert column("eval/Q")[-1] == pytest.approx(model.value(np.r_[0:112, 0:116]).mean(), rel=1e-5)


def test_an_evaluation_episode_that_never_ends_is_cut():
    with pytest.warns(UserWarning, match="ended after 30 steps"):
        learn(counter(), 20, eval_env=counter(10**9), nb_eval_steps=15, **NO_UPDATES)
    assert column("eval/return") == [30] and np.isfinite(column("eval/Q")).all()


@pytest.mark.filterwarnings("ignore:An episode was ended")
@pytest.mark.parametrize(("keywords", "length"), [({}, 250), ({"nb_eval_steps": 100}, 200)])
def test_an_evaluation_episode_lasts_until_the_envs_limit_unless_nb_eval_steps_is_given(keywords, length):
    env, eval_env = (gymnasium.wrappers.TimeLimit(counter(10**9), 250) for _ in range(2))
    learn(env, 20, options={"eval_episodes": 1}, eval_env=eval_env, **NO_UPDATES | keywords)
    assert column("eval/return") == [length]


def test_a_resume_in_mid_epoch_logs_what_the_unbroken_run_does():
    def rows(folder, **options):
        options |= {"log_path": folder, "eval_env": "Pendulum-v1", "eval_episodes": 1}
        env = gymnasium.make("Pendulum-v1", max_episode_steps=7)
        learn(env, 60, options=options, noise_type="adaptive-param_0.1,ou_0.3", num_layers=0)
        whole = [row for row in read_rows(f"{folder}/progress.csv") if row["rollout/return"]]
        return [row | {"total/duration": 0, "total/steps_per_second": 0, "run/seconds": 0} for row in whole]

    assert len(rows("broken", callbacks=[stop_at(30)])) == 1
    assert rows("broken", resume=True) == rows("unbroken")


@pytest.mark.parametrize(("option", "frames"), [("render", 20), ("render_eval", 200)])
def test_each_step_is_shown(option, frames, monkeypatch):
    shown = []
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(drawing.Window, "show", lambda _, picture: shown.append(picture.shape))
    learn("Pendulum-v1", 20, options={"eval_episodes": 1}, eval_env="Pendulum-v1", **NO_UPDATES | {option: True})
    assert shown == [(500, 500, 3)] * frames


def test_a_convolutional_actor_learns_with_parameter_noise():
    env = Noise(spaces.Box(0, 255, (4, 4, 1), np.uint8), UNIT)
    start, model = (learn(env, steps, "conv_only", convs=[[2, 3, 1]]) for steps in (0, 20))
    assert not np.array_equal(flat_weights(model), flat_weights(start)) and column("train/param_noise_distance")[0] > 0


def test_two_ranks_of_which_one_finishes_no_episode():
    run_on_two_ranks("tests.ddpg.ranks")
    first, second = (np.load(f"{rank}.npz") for rank in (0, 1))
    assert np.array_equal(first["weights"], second["weights"]) and np.array_equal(
        first["statistics"], second["statistics"]
    )
    assert first["statistics"][1] == pytest.approx(24 * 2 * 8 + 0.01)  # the return statistics count both ranks' targets
    assert first["actions"][0] != second["actions"][0] and len(first["actions"]) == 96
    assert column("total/steps") == [96, 192] and column("rollout/episodes") == [6, 7]
    assert column("rollout/return") == [7, 7] and column("eval/return") == [3, 3]
    seen = np.r_[np.arange(96) % 7, 100 + np.arange(96)]
    assert (column("obs_rms_mean")[-1], column("obs_rms_std")[-1]) == pytest.approx((seen.mean(), seen.std()), 1e-3)


def test_inspect_is_in_the_envs_units_and_a_loaded_model_keeps_its_reward_scale():
    env = counter(action_space=spaces.Box(0, 10, (1,)))
    start = learn(env, 0, reward_scale=0.1, num_layers=0)
    start.weights["actor.1"].assign([np.arctanh(0.5)])
    start.weights["critic.0"].assign([[0], [2]])
    start.save("start")
    model = learn(env, 0, load_path="start")
    found = model.inspect([0], [0])
    assert [*found.mean, found.value, *found.q_values, *model.value([[0]])] == pytest.approx([7.5, 10, -20, 1])


def test_a_reward_scale_that_the_models_env_already_has_is_not_applied_twice():
    env = make_vec_env("Pendulum-v1", None, 1, 0, reward_scale=0.1)
    learn(env, 0, num_layers=0).save("start")
    model = run.main(["--load_path=start", "--reward_scale=0.1", "--num_timesteps=0"])
    assert (model.spec.recipe.reward_scale, model.settings["reward_scale"]) == (0.1, 1)


def test_a_users_network_is_trained_in_training_mode_and_with_its_regulariser():
    def network(obs):
        dense = kit.keras.layers.Dense(2, kernel_regularizer=kit.keras.regularizers.L2(1e4))
        return dense(kit.keras.layers.BatchNormalization(momentum=0.5)(obs))

    settings = {"normalize_observations": False, "nb_train_steps": 100, "actor_lr": 0.03, "critic_lr": 0.03}
    agent = learn(counter(1, offset=7), 10, network, **settings).agent
    for model in (agent.actor, agent.critic):
        norm, dense = model.layers[0].layers[-2:]
        assert float(norm.moving_mean[0]) == pytest.approx(7) and abs(dense.kernel.numpy()).max() < 0.05


def test_a_stack_of_gradient_steps_gives_what_one_after_another_does():
    settings = {"noise_type": "none", "normalize_observations": False, "num_layers": 0, "tau": 0.5}
    together = learn(counter(1, offset=1), 1, nb_rollout_steps=1, nb_train_steps=3, **settings)
    apart, step = learn(counter(1, offset=1), 0, **settings), np.ones((8, 1), np.float32)
    actions = np.tile(apart.predict([1])[0], (8, 1))
    batch = kit.Transitions(step, actions, step[:, 0], 0 * step[:, 0], 2 * step)
    losses = [float(apart.agent.update(batch, None, 1e-4, 1e-3)["critic_loss"]) for _ in range(3)]
    assert column("train/loss_critic") == pytest.approx([np.mean(losses)], rel=1e-5)
    np.testing.assert_allclose(flat_weights(together), flat_weights(apart), atol=1e-6)
