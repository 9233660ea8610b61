"""Runs in a process of its own, since TensorFlow's devices and determinism last as long as the process."""

import json
import os
from pathlib import Path
from unittest import mock

from gymnasium import spaces
from tensorflow.python.eager.context import PhysicalDevice, context
from tensorflow.python.framework import config

import baselines
from baselines._tensor import backend
from baselines._tensor.backend import keras, tf
from baselines.common.policies import build_policy
from tests.envs import Noise

GPUS = [PhysicalDevice(f"/physical_device:GPU:{index}", "GPU") for index in range(4)]


def settings(visible, seed=None, **variables):
    """What the set-up does on a host with four made-up GPUs, of which the user has left these visible."""
    config.enable_tensor_float_32_execution(True)
    config.disable_op_determinism()
    tf.random.set_seed(seed)
    cpus = tf.config.list_physical_devices("CPU")
    made_up = {
        "_physical_devices": cpus + GPUS,
        "_visible_device_list": cpus + [GPUS[index] for index in visible],
        "_memory_growth_map": dict.fromkeys(GPUS),
    }
    with mock.patch.multiple(context(), **made_up), mock.patch.dict(os.environ, variables):
        backend.prepare_gpus.cache_clear()
        backend.prepare_runtime(is_large_network=False)
        used = tf.config.get_visible_devices("GPU")
        return {
            "tf32": config.tensor_float_32_execution_enabled(),
            "deterministic": config.is_op_determinism_enabled(),
            "gpus": [GPUS.index(gpu) for gpu in used if tf.config.experimental.get_memory_growth(gpu)],
            "seed": context()._seed,
        }


def devices_of_an_export():
    """Where a network runs while a model that lives on a second device is exported."""
    seen = set()

    class Probe(keras.layers.Dense):
        def call(self, inputs):
            outputs = super().call(inputs)
            if tf.executing_eagerly():
                seen.add(outputs.device[-5:])
            return outputs

    with tf.device("CPU:1"):
        policy = build_policy(Noise(spaces.Box(-1, 1, (3,)), spaces.Discrete(2)), lambda x: Probe(4)(x))()
        seen.clear()
        baselines.export(policy, "policy", format="savedmodel")
    return {"weights": policy.policy_network.weights[0].value.device[-5:], "check": sorted(seen)}


if __name__ == "__main__":
    found = {
        "no gpu": settings([]),
        "refused": settings([0], NVIDIA_TF32_OVERRIDE="1", TF_DETERMINISTIC_OPS="0"),
        "rank": settings([1, 3], seed=7, PMI_RANK="5", PMI_SIZE="8", MPI_LOCALRANKID="1"),
        "default": settings([0, 1]),
    }
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    found["draws"] = tf.random.uniform([2]).numpy().tolist()
    found["export"] = devices_of_an_export()
    Path("found.json").write_text(json.dumps(found))
