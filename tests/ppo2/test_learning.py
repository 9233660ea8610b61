from gymnasium import spaces

import baselines
from baselines import ppo2, run
from tests import learning
from tests.envs import Identity


def test_learns_to_repeat_several_bits():
    settings = {"nsteps": 256, "lr": 3e-3, "gamma": 0.5, "preset": False, "seed": 0}
    model = ppo2.learn(env=Identity(spaces.MultiBinary(3)), total_timesteps=10_000, **settings)
    result = baselines.evaluate(model, Identity(spaces.MultiBinary(3)), episodes=5, seed=1, deterministic=False)
    assert result.returns.mean() / 100 > 0.9


def test_learns_a_fixed_sequence():
    learning.check_fixed_sequence(ppo2.learn, nsteps=50, nminibatches=1, nlstm=32, lr=0.01, gamma=0.5, ent_coef=0.01)


def test_learns_an_answer_that_needs_both_an_image_and_a_vector():
    flags = "--env=tests.envs:LampAndSwitch-v0 --num_timesteps=4096 --num_env=8 --nsteps=16 --nminibatches=2"
    settings = "--noptepochs=4 --network=cnn_small --pad=SAME --lr=2e-3 --target_return=9.8"
    run.main([*flags.split(), *settings.split(), "--seed=0", "--log_path=run"])
    assert baselines.evaluate(baselines.load("run"), seed=1).returns.tolist() == [10] * 10
