import copy
import pickle

import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError
from baselines.common.vec_env import DummyVecEnv
from baselines.kit import RolloutCollector
from baselines.ppo1.cnn_policy import CnnPolicy
from baselines.ppo1.mlp_policy import MlpPolicy
from tests.envs import Counter

VECTORS, IMAGES = spaces.Box(-9, 9, (1,)), spaces.Box(0, 255, (36, 36, 1), np.uint8)


def kernels(policy):
    weights = policy.model.get_state()["weights"]
    return {name: array for name, array in weights.items() if array.ndim in (2, 4) and array.any()}


@pytest.mark.parametrize("ob_space", [VECTORS, IMAGES])
def test_the_mlp_standardises_and_starts_with_columns_of_fixed_length(ob_space):
    policy = MlpPolicy("pi", ob_space, spaces.Box(-1, 1, (2,)), hid_size=5, num_hid_layers=3)
    found = {name: kernel for name, kernel in kernels(policy).items() if not name.startswith("standardize")}
    assert [kernel.shape[1] for kernel in found.values()] == [5] * 6 + [2, 1]
    for name, kernel in found.items():
        np.testing.assert_allclose(np.linalg.norm(kernel, axis=0), 0.01 if "policy_head" in name else 1, rtol=1e-5)
    assert not policy.policy_head.logstd.numpy().any()
    at_limit, beyond, within = (policy.act(False, np.full(ob_space.shape, x))[1] for x in (5, 9, 0))
    assert at_limit == beyond != within


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("large", [(8, 8, 1, 32), (4, 4, 32, 64), (3, 3, 64, 64), (64, 512), (512, 4), (512, 1)]),
        ("small", [(8, 8, 1, 16), (4, 4, 16, 32), (288, 256), (256, 4), (256, 1)]),
    ],
)
def test_the_cnn_has_its_layers_honours_stochastic_and_loads(kind, shapes):
    policy = CnnPolicy("pi", IMAGES, spaces.Discrete(4, start=1), kind)
    assert [kernel.shape for kernel in kernels(policy).values()] == shapes
    first, *_, dense, _, _ = kernels(policy).values()
    assert np.abs(first).max() == pytest.approx(np.sqrt(6 / (64 + 64 * first.shape[-1])), rel=0.03)
    np.testing.assert_allclose(np.linalg.norm(dense, axis=0), 1, rtol=1e-5)

    image = np.full(IMAGES.shape, 200, np.uint8)
    assert {policy.act(True, image)[0] for _ in range(100)} == {1, 2, 3, 4}
    assert {policy.act(False, image)[0] for _ in range(20)} == {policy.predict(image)[0]}
    policy.save("policy")
    assert baselines.load("policy").act(False, image) == policy.act(False, image)


def test_deviations_that_depend_on_the_observation():
    env = DummyVecEnv([lambda: Counter(length=2, action_space=spaces.Box(-1, 1, (2,)))] * 20)
    policy = MlpPolicy("pi", env.observation_space, env.action_space, 1, 0, gaussian_fixed_var=False)
    policy.policy_head.head.set_weights([np.float32([[3, 0, -2, 1]]), np.zeros(4)])
    collector = RolloutCollector(env, policy, 200, np.random.default_rng(0))
    collector.begin(env.reset())
    rollout = collector.collect()
    for count, means, logstds in ((0, [0, 0], [0, 0]), (1, [3, 0], [-2, 1])):
        stepped = policy.step(np.full((2000, 1), count))[0]
        for samples in (rollout.samples[count::2].reshape(-1, 2), stepped):
            standard = (samples - means) / np.exp(logstds)
            np.testing.assert_allclose([standard.mean(0), standard.std(0)], [[0, 0], [1, 1]], atol=0.12)
        entropy = np.sum(logstds) + np.log(2 * np.pi * np.e)
        assert rollout.neglogps[count::2].mean() == pytest.approx(entropy, abs=0.1)
    policy.save("policy")
    assert baselines.load("policy").act(False, [1])[0].tolist() == [3, 0]
    found = baselines.load("policy").inspect([1], [0, 0])
    np.testing.assert_allclose([found.mean, np.log(found.std)], [[3, 0], [-2, 1]], atol=1e-6)
    assert found.log_prob == pytest.approx(-0.5 * (3 * np.e**2) ** 2 + 1 - np.log(2 * np.pi))


def test_a_policy_loads_anothers_weights_and_its_model_is_a_value():
    first, second = (MlpPolicy("pi", VECTORS, spaces.Box(-1, 1, (2,)), 3, 1, False) for _ in range(2))
    first.save("policy")
    second.load("policy")
    for other in (second, copy.deepcopy(first.model), pickle.loads(pickle.dumps(first.model))):  # noqa: S301
        np.testing.assert_equal(other.act(False, [1]), first.act(False, [1]))


def test_refusals():
    with pytest.raises(UsageError, match="kind must be 'large' or 'small'"):
        CnnPolicy("pi", IMAGES, spaces.Discrete(2), "medium")
    with pytest.raises(UsageError, match="act takes one observation"):
        MlpPolicy("pi", VECTORS, spaces.Discrete(2), 2, 1).act(True, np.zeros((3, 1)))
