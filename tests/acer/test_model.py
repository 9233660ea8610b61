import numpy as np
import pytest

from baselines.acer._segments import Segments
from tests.acer.updates import make_model
from tests.support import REFERENCE, needs_reference


@needs_reference
@pytest.mark.parametrize("xla", "01")
def test_three_updates_match_openai_baselines(xla, monkeypatch):
    monkeypatch.setenv("BASELINES_XLA", xla)
    data, model = np.load(REFERENCE / "updates" / "acer_cartpole_update.npz"), make_model(actions=2)
    torso = [f"mlp_fc{layer}/{part}" for layer in (0, 1) for part in "wb"]
    names = [*(f"pi/{name}" for name in torso), *(f"vf/{name}" for name in torso), "pi/w", "pi/b", "q/w", "q/b"]
    variables = dict(zip(names, model._policy.trainable_variables, strict=True))
    for name, variable in variables.items():
        variable.assign(data[f"before/acer_model/{name}:0"])
    model._average.restart()

    columns = "obs", "actions", "rewards", "dones", "behaviour_probs"
    model._update(Segments(*(np.stack([data[name].swapaxes(0, 1)] * 3) for name in columns)), 0.05)

    assert model._uses_xla == (xla == "1")
    for name, variable in variables.items():
        np.testing.assert_allclose(variable.numpy(), data[f"after/acer_model/{name}:0"], atol=1e-6, rtol=0)
