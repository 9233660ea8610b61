import numpy as np
import pytest
from gymnasium import spaces

from baselines.common.distributions import make_pdtype
from baselines.kit import tf

LOG = np.log
SPACES = [spaces.Discrete(3), spaces.MultiDiscrete([2, 3]), spaces.Box(-1, 1, (2,)), spaces.MultiBinary(3)]
SPACES += [spaces.Tuple([SPACES[2], spaces.Tuple(SPACES)]), spaces.Dict(a=SPACES[0], b=SPACES[3])]
PAIR = spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.Discrete(2)])


@pytest.mark.parametrize(
    ("space", "p", "q", "x", "neglogp", "entropy", "kl", "mode"),
    [
        (spaces.Discrete(2), LOG([1, 3]), [5, 5], 0, LOG(4), 0.562335, 0.130812, 1),
        (spaces.MultiBinary(2), LOG([3, 1 / 3]), [0, 0], [1, 1], LOG(16 / 3), 1.124670, 0.261624, [1, 0]),
        (spaces.MultiDiscrete([2, 2]), LOG([1, 3, 3, 1]), [0] * 4, [0, 0], LOG(16 / 3), 1.124670, 0.261624, [1, 0]),
        (spaces.Box(-1, 1, (1,)), [1, LOG(2)], [0, 0], [3], 2.112086, 2.112086, 2 - LOG(2), [1]),
        (PAIR, [1, 0, LOG(3), LOG(2)], [0] * 4, [3, 0], 2.112086 + LOG(4), 2.674421, 2.130812 - LOG(2), [1, 1]),
    ],
)
def test_known_answers(space, p, q, x, neglogp, entropy, kl, mode):
    pdtype = make_pdtype(space)
    pd = pdtype.pdfromflat([p])
    assert (pdtype.param_shape(), pdtype.sample_shape()) == ([len(p)], list(np.shape(x)))
    found = [pd.neglogp([x]), -pd.logp([x]), pd.entropy(), pd.kl(pdtype.pdfromflat([q]))]
    np.testing.assert_allclose(found, [[neglogp], [neglogp], [entropy], [kl]], atol=1e-5)
    assert pd.mode().numpy().tolist() == [mode]
    np.testing.assert_allclose(pd.flatparam(), [p], rtol=1e-6)


@pytest.mark.parametrize("sampler", ["tensorflow", "numpy"])
@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_samples_follow_the_density(space, sampler):
    tf.random.set_seed(0)
    count, rng, pdtype = 100_000, np.random.default_rng(0), make_pdtype(space)
    pdtype.pdfromlatent(tf.ones((1, 1)))
    for variable in pdtype.trainable_variables:
        variable.assign(0.5 * rng.standard_normal(variable.shape, np.float32))
    pd, outputs = pdtype.pdfromlatent(tf.ones((count, 1)))
    other = pdtype.pdfromflat(np.tile(0.3 * rng.standard_normal(pdtype.param_shape()), (count, 1)))

    in_numpy = sampler == "numpy"
    samples = pdtype.choose(outputs.numpy() + pdtype.draw_noise(rng, (count,))) if in_numpy else pd.sample()

    surprise = pd.neglogp(samples).numpy()
    for draws, exact in ((surprise, pd.entropy()), (other.neglogp(samples).numpy() - surprise, pd.kl(other))):
        assert exact.shape == (count,)
        assert abs(draws.mean() - exact[0]) < 4 * draws.std() / np.sqrt(count)


@pytest.mark.parametrize("space", [spaces.Discrete(3), spaces.MultiBinary(3)])
def test_extreme_logits_stay_finite(space):
    pd = make_pdtype(space).pdfromflat([[1e4, -1e4, 0]])
    assert np.isfinite([pd.entropy(), pd.kl(pd), pd.neglogp(pd.mode())]).all()


def test_the_head_has_the_gain_and_bias_asked_for():
    pdtype = make_pdtype(spaces.Discrete(4))
    _, logits = pdtype.pdfromlatent(tf.eye(4), init_scale=0.5, init_bias=2.0)
    kernel = logits.numpy() - 2
    np.testing.assert_allclose(kernel.T @ kernel, 0.25 * np.eye(4), atol=1e-6)
