"""One short run of each algorithm, with a network of the user's own."""

import copy

import numpy as np
import pytest

from baselines._algorithms import ALGORITHMS
from baselines.kit import keras
from tests.contract.subjects import learn, subject
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights


class Idle(keras.Layer):
    """No loss of an algorithm reaches its weights. Both start at 1, and a regulariser draws them to 0."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.free = self.add_weight((1,), "ones", regularizer=keras.regularizers.L2(1))
        self.bounded = self.add_weight(
            (1,), "ones", regularizer=keras.regularizers.L2(1), constraint=keras.constraints.UnitNorm()
        )

    def call(self, x):
        return x


@pytest.mark.parametrize("alg", ALGORITHMS)
def test_keras_parts_take_effect_and_the_model_is_a_value(alg):
    idle, norm = Idle(), keras.layers.BatchNormalization()
    with unoptimized_graphs():
        model = learn(
            alg, "run", steps=256, keywords={"network": keras.Sequential([idle, norm, keras.layers.Dense(4)])}
        )
        assert abs(idle.free.numpy()) < 1 - 1e-5 and abs(idle.bounded.numpy()) == pytest.approx(1, abs=1e-6)
        assert norm.moving_mean.numpy().any()

        obs, other = subject(alg).observations(model), copy.deepcopy(model)
        found, weights = model.inspect(obs), flat_weights(model)
        assert any(field is not None for field in (found.q_values, found.probabilities, found.mean))
        assert all(field is None or np.isfinite(field).all() for field in found)
        for variable in model.weights.values():
            variable.assign(0 * variable)
        assert np.array_equal(flat_weights(other), weights)
        np.testing.assert_equal(other.inspect(obs), found)
