import numpy as np

from tests.distributional.test_model import give, untrained
from tests.export.comparing import assert_exports_as_it_predicts


def test_the_export_has_the_atoms_as_they_have_moved(server):
    model = untrained("c51", v_min=None, v_max=None, num_atoms=2)
    give(model._online.action_stream, [[0, 0], [0, 1], [1, 0]])
    model._online.atoms.weights[0].assign([2, -2])  # any rising atoms would give the same actions as the first ones
    assert model.predict(np.zeros(3))[0] == 1
    assert_exports_as_it_predicts(server, model, lambda rows, seed: np.zeros((rows, 3), np.float32))
