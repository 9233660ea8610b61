import numpy as np

from tests.distributional.test_agents import untrained
from tests.export.comparing import assert_exports_as_it_predicts


def test_the_export_has_the_atoms_as_they_have_moved(server):
    def draw(rows, seed):
        return np.random.default_rng(seed).standard_normal((rows, 3), np.float32)

    model = untrained("c51", v_min=None, v_max=None, num_atoms=3)
    model.agent.online.atoms.weights[0].assign([2, 0, -2])  # rising atoms would give the same actions as the first ones
    assert_exports_as_it_predicts(server, model, draw)
