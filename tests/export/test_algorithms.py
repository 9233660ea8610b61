import numpy as np
import pytest

from baselines._algorithms import ALGORITHMS
from baselines._envs.spaces import map_leaves
from tests.contract.subjects import learn
from tests.export.comparing import assert_exports_as_it_predicts


@pytest.mark.parametrize("alg", ALGORITHMS)
def test_the_onnx_export_matches_predict_without_tensorflow(alg, server):
    model = learn(alg, "run", steps=0)
    space = model.spec.observation_space

    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        return map_leaves(lambda leaf: rng.standard_normal((rows, *leaf.shape)).astype(leaf.dtype), space)

    assert_exports_as_it_predicts(server, model, draw)
