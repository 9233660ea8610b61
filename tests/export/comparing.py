"""Holds an export against `predict` on inputs of the tests' own, apart from the check that export makes."""

import copy
import functools
import json
import operator
from pathlib import Path

import numpy as np
import onnx
from gymnasium.vector.utils import batch_space

from baselines import export
from baselines.kit import tf

ROWS = 24


def description_of(path):
    if Path(path).is_dir():
        return json.loads(Path(path, "assets.extra", "baselines.json").read_text())
    return json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["baselines"])


def observations(space, rows=ROWS, seed=0):
    batches = batch_space(copy.deepcopy(space), rows)
    batches.seed(seed)
    return batches.sample()


def randomise(model, obs, mask=None):
    """Move all weights, since an untrained policy has zero biases and hardly depends on its input."""
    rng, state = np.random.default_rng(0), model.get_state()

    def moved(weight):
        noise = rng.uniform(-1, 1, weight.shape) * (
            0.1 if np.squeeze(weight).ndim < 2 else 2 / weight[..., 0].size ** 0.5
        )
        return np.asarray(weight + noise, weight.dtype)

    for _ in range(20):
        model.set_state(state | {"weights": {name: moved(weight) for name, weight in state["weights"].items()}})
        if all(len(np.unique(x, axis=0)) > 1 for x in tf.nest.flatten(model.predict(obs, action_mask=mask)[0])):
            return
    raise AssertionError("The model always takes the same action, so a comparison would show little.")


def run_saved_model(path):
    serve = tf.saved_model.load(path).signatures["serving_default"]
    return lambda inputs: {name: out.numpy() for name, out in serve(**inputs).items()}


def assert_exports_as_it_predicts(server, model, draw, format="onnx", masks=None):
    """`draw(rows, seed)` gives raw observations. Batches of 1 and of `ROWS` are followed for three steps."""
    randomise(model, draw(ROWS, 0), None if masks is None else np.ones_like(masks))
    export(model, "exported", format=format)
    run = functools.partial(server.run, "exported") if format == "onnx" else run_saved_model("exported")
    ports = {port["name"]: port for port in description_of("exported")["inputs"]}
    of_actions = [port for port in description_of("exported")["outputs"] if "path" in port]
    for rows in (1, ROWS):
        state, inputs, mask = None, {}, None
        if "state" in ports:
            inputs["state"] = np.zeros((rows, *ports["state"]["shape"]), np.float32)
        for step in range(3):
            obs = draw(rows, step)
            for name in (name for name, port in ports.items() if "path" in port):
                inputs[name] = functools.reduce(operator.getitem, ports[name]["path"], obs)
            if masks is not None:
                mask = inputs["action_mask"] = np.roll(masks, step, axis=0)[:rows]
            actions, state = model.predict(obs, state=state, action_mask=mask)
            outputs = run(inputs)
            assert len(of_actions) == len(tf.nest.flatten(actions))
            for port in of_actions:
                expected = functools.reduce(operator.getitem, port["path"], actions)
                np.testing.assert_allclose(outputs.pop(port["name"]), expected, atol=1e-4, strict=True)
            if state is not None:
                inputs["state"] = outputs.pop("next_state")
                np.testing.assert_allclose(inputs["state"], state, atol=1e-4, strict=True)
            assert not outputs
    return list(ports)
