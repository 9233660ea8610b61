"""A run on two ranks, and its repeat."""

import numpy as np

from tests import toy

first = toy.train("ranks", "CartPole-v1", 32, seed=None)
np.testing.assert_equal(toy.learn(config="ranks/config.yaml", log_path="again").get_state(), first.get_state())
