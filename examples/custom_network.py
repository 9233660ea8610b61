"""Train a Keras network of your own, and load it again: python examples/custom_network.py"""

from collections.abc import Callable
from typing import Any

import keras

import baselines
from baselines import ppo2
from baselines.common.models import register


@register("gated")  # the name and the options go into the model's file, so loading needs only this definition
def gated(width: int = 32) -> Callable[[Any], Any]:
    def network(observations: Any) -> Any:
        features = keras.layers.Dense(width, "tanh")(observations)
        return features * keras.layers.Dense(width, "sigmoid")(observations)

    return network


ppo2.learn(network="gated", width=16, env="CartPole-v1", total_timesteps=8192, lr=0.01, seed=0, log_path="runs/gated")

model = baselines.load("runs/gated")
print("Mean return:", baselines.evaluate(model, episodes=5, seed=1).returns.mean())
