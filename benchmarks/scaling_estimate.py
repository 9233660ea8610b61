"""An estimate of PPO2's speed-up on many ranks, from the figures in results/speed.json. It measures nothing itself.

    python benchmarks/scaling_estimate.py

An update costs a rank its measured time alone, and an exchange for each gradient step. An exchange takes log2(ranks)
rounds, each of which sends the whole gradient over the network. What an exchange was measured to cost two ranks on one
host, waiting included, is paid once at best, and in every round at worst.
"""

import json
import math
from pathlib import Path

ROW = json.loads((Path(__file__).parent / "results" / "speed.json").read_text())["cheetah"]
INPUTS, HIDDEN, ACTIONS = 17, 64, 6
TORSO = (INPUTS + 1) * HIDDEN + (HIDDEN + 1) * HIDDEN
GRADIENT_BYTES = 4 * (2 * TORSO + (HIDDEN + 1) * (ACTIONS + 1) + ACTIONS)
# Assumed latency in seconds, and bytes a second.
NETWORKS = {"100 Gb/s InfiniBand": (2e-6, 100e9 / 8), "10 Gb/s Ethernet": (50e-6, 10e9 / 8)}


def main() -> None:
    flags, results = ROW["settings"]["flags"], ROW["results"]
    exchanges = flags["nminibatches"] * flags["noptepochs"]
    alone = flags["nsteps"] / results["baselines"]["steps_per_second"]
    on_one_host = (2 * flags["nsteps"] / results["baselines, 2 ranks"]["steps_per_second"] - alone) / exchanges
    print(f"An update takes {alone * 1e3:.0f} ms alone, with {exchanges} exchanges of {GRADIENT_BYTES / 1e3:.0f} kB.")
    print(f"An exchange costs two ranks on one host {on_one_host * 1e6:.0f} µs.")
    for name, (latency, bandwidth) in NETWORKS.items():
        for ranks in (16, 64):
            rounds = math.log2(ranks)
            sending = rounds * (latency + GRADIENT_BYTES / bandwidth)
            worst, best = (ranks * alone / (alone + exchanges * (sending + n * on_one_host)) for n in (rounds, 1))
            print(f"{name}, {ranks} ranks: {worst:.0f} to {best:.0f} times the speed of one")


if __name__ == "__main__":
    main()
