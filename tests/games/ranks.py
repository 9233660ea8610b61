"""Trains a team on two ranks, and resumes a copy of its run."""

from baselines import decentralized
from tests.games.envs import Nim
from tests.shortcuts import unoptimized_graphs
from tests.support import copied_after

AGENTS = {
    "player_0": {"alg": "mappo", "nsteps": 24, "num_layers": 0, "noptepochs": 1},
    "*": {"alg": "deepq", "num_layers": 0, "hiddens": [], "batch_size": 8, "learning_starts": 20, "train_freq": 16},
}
RUN = {"env": Nim, "agents": AGENTS, "self_play": True, "pool_size": 2, "num_env": 2, "total_timesteps": 1024}

if __name__ == "__main__":
    with unoptimized_graphs():
        decentralized.learn(log_path="whole", seed=0, **copied_after(512, "parts"), **RUN)
        decentralized.learn(log_path="parts", seed=0, resume=True, **RUN)
