"""Play an episode with an exported policy, using only onnxruntime and Gymnasium.

baselines export runs/pole -o pole.onnx
python examples/serve_onnx.py pole.onnx CartPole-v1
"""

import argparse
import functools
import json
import operator
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import onnxruntime


def action_in(outputs: Iterator[np.ndarray], space: gymnasium.Space) -> Any:
    """A Tuple or Dict has an output for each of its parts, in their order."""
    if isinstance(space, gymnasium.spaces.Dict):
        return {key: action_in(outputs, part) for key, part in space.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return tuple(action_in(outputs, part) for part in space)
    return next(outputs)[0]


def play(file: str, env_id: str, seed: int | None) -> float:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    description = json.loads(session.get_modelmeta().custom_metadata_map["baselines"])
    inputs = {entry["name"]: entry for entry in description["inputs"]}

    trained_on = description["env"]
    is_same_env = trained_on and trained_on["env_id"].rpartition(":")[2] == env_id.rpartition(":")[2]
    env = gymnasium.make(env_id, **(trained_on["env_kwargs"] if is_same_env else {}))
    if isinstance(env.observation_space, gymnasium.spaces.Dict) and "observation" in inputs:
        env = gymnasium.wrappers.FlattenObservation(env)  # as the command line did for training
    obs, info = env.reset(seed=seed)
    # Each input is a batch, here of one row. A recurrent policy starts an episode from zeros.
    feed = {"state": np.zeros((1, *inputs["state"]["shape"]), np.float32)} if "state" in inputs else {}
    total, reward, is_over = 0.0, 0.0, False
    while not is_over:
        for name, entry in inputs.items():
            if "path" in entry:  # the keys that lead to this part of a Dict or Tuple
                feed[name] = np.array([functools.reduce(operator.getitem, entry["path"], obs)], entry["dtype"])
        if "reward" in inputs:  # at the scale of training
            feed["reward"] = np.array([float(reward) * (trained_on or {}).get("reward_scale", 1)], np.float32)
        if "action_mask" in inputs:
            feed["action_mask"] = np.hstack(info["action_mask"]).astype(bool)[None]
        outputs = session.run([entry["name"] for entry in description["outputs"]], feed)
        if "state" in feed:
            feed["state"] = outputs.pop()
        obs, reward, terminated, truncated, info = env.step(action_in(iter(outputs), env.action_space))
        total, is_over = total + float(reward), terminated or truncated
    env.close()
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Play an episode with an exported policy.")
    parser.add_argument("file", help="What baselines export wrote.")
    parser.add_argument("env", help="An id, or module:Env-v0.")
    parser.add_argument("--seed", type=int)
    flags = parser.parse_args()
    print(f"Return: {play(flags.file, flags.env, flags.seed)}")
