"""Trains networks with batch normalisation on two ranks, of which one sees numbers near 0 and the other near 100."""

import numpy as np
from gymnasium import spaces
from mpi4py import MPI

from baselines.kit import keras
from tests.contract.subjects import learn
from tests.envs import Noise
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights

if __name__ == "__main__":
    rank, layers = MPI.COMM_WORLD.rank, keras.layers
    for alg in ("ppo2", "sac"):
        env = Noise(spaces.Box(100 * rank - 1, 100 * rank + 1, (2,)), spaces.Box(-1, 1, (1,)))
        network = keras.Sequential([layers.BatchNormalization(momentum=0.5), layers.Dropout(0.2), layers.Dense(4)])
        with unoptimized_graphs():
            model = learn(alg, alg, env, steps=256, keywords={"network": network, "optimizer": "sgd"})
        np.savez(f"{alg}-{rank}", weights=flat_weights(model), mean=network.layers[0].moving_mean.numpy())
