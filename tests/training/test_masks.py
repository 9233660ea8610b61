import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import RunOptions, UsageError, ppo2, run
from baselines.__main__ import main
from baselines.common.vec_env import DummyVecEnv
from tests import toy
from tests.envs import Counter, Masked, Noise
from tests.support import copied_after, flat_weights, has_resumed_exactly, read_rows


def test_a_masked_distribution_is_renormalised_over_the_allowed_actions():
    policy = toy.learn(env=Noise(spaces.Box(-1, 1, (2,)), spaces.Discrete(4)), total_timesteps=0).policy
    pd, _ = policy(np.zeros((1, 2), np.float32), mask=np.array([[1, 0, 1, 0]], bool))
    np.testing.assert_allclose([pd.neglogp([2]), pd.entropy(), pd.kl(pd) + np.log(2)], np.log(2), rtol=1e-6)
    actions, _, _, neglogps = policy.step(np.zeros((99, 2)), action_mask=[1, 0, 1, 0])
    assert set(actions) == {0, 2} and np.allclose(neglogps, np.log(2))


@pytest.mark.parametrize(
    ("learn", "space", "network"),
    [(ppo2.learn, None, "lstm"), (toy.learn, spaces.MultiDiscrete([3, 4]), "mlp")],
)
def test_no_invalid_action_is_taken_in_training_resuming_or_evaluating(learn, space, network):
    def train(folder, **options):
        env = DummyVecEnv([lambda: Masked(space), lambda: Masked(space, terminated=False)])  # they fail on one
        options = RunOptions(log_path=folder, resume=True, eval_env=Masked(space), eval_episodes=2, **options)
        return learn(
            network=network, env=env, total_timesteps=320, nsteps=16, seed=0, mask_actions=True, options=options
        )

    unbroken = train("unbroken", **copied_after(160, "run"))
    assert np.array_equal(flat_weights(train("run")), flat_weights(unbroken)) and has_resumed_exactly("run")
    env = Masked(space)
    baselines.evaluate(baselines.load("run"), env, episodes=20, deterministic=False)
    assert len(env.actions) == 140


def test_the_command_line_learns_with_the_masks_and_keeps_them_with_the_model(capsys):
    flags = "--env=tests.envs:Masked-v0 --num_timesteps=64 --nsteps=64 --noptepochs=1 --lr=0 --mask_actions"
    run.main([*flags.split(), "--log_path=run"])
    (row,) = read_rows("run/progress.csv")
    assert float(row["loss/approxkl"]) < 1e-12 and float(row["loss/policy_entropy"]) < 1.3 < np.log(5)
    main(["play", "run", "--env=tests.envs:Masked-v0", "--episodes=3", "--stochastic"])
    assert capsys.readouterr().out.count("episode_rew=") == 3

    model = run.main(["--load_path=run", "--env=tests.envs:Masked-v0", "--num_timesteps=0"])
    with pytest.warns(UserWarning, match="trained with masks"):
        model.predict(np.zeros(1))
    assert ppo2.learn(env=Masked(), total_timesteps=0, load_path="run").spec.masks_actions
    with pytest.raises(UsageError, match="Set mask_actions"):
        ppo2.learn(env=Masked(), total_timesteps=0, load_path="run", mask_actions=False)


def test_an_eval_env_without_masks_is_refused_before_the_first_step():
    env, options = Masked(), RunOptions(eval_env=Counter(action_space=spaces.Discrete(5, start=-1)))
    with pytest.raises(UsageError, match="eval_env gives no"):
        toy.learn(env=env, total_timesteps=5, mask_actions=True, options=options)
    assert env.actions == []


class Cornered(Counter):
    def reset(self, **kwargs):
        return super().reset(**kwargs)[0], {"action_mask": np.zeros(2, np.int8)}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Counter(), r'gave no info\["action_mask"\]'),
        (Cornered(), "allows no action"),
        (Counter(action_space=spaces.Box(-1, 1, (1,))), "mask_actions needs Discrete or MultiDiscrete"),
    ],
)
def test_unusable_masks_are_refused_before_the_first_step(env, message):
    with pytest.raises(UsageError, match=message):
        toy.learn(env=env, total_timesteps=5, mask_actions=True)
    assert env.actions == []
