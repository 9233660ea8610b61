"""Learning from pixels: each part on a task that needs it, beside a control that lacks it.

    python benchmarks/pixels.py shifts tints vae encoder
    python benchmarks/pixels.py simulator --seeds 0

The first four take a few minutes each. A seed of the last takes most of half an hour.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pixel_envs  # noqa: F401 (it registers the envs)
from result_files import add_output_flag, add_results, read_results

import baselines
from baselines import ppo2, pretrain, sac

EVALUATION_SEED = 1000
MARK, MOST_STEPS = 0.8, 60_000
SIMULATOR = {"env": "dm_control/cartpole-swingup-pixels-v0", "env_kwargs": {"size": 48}, "total_timesteps": 12_500}
QUIET = {"progress": False, "log_format": ["csv"]}


def score(model: Any, env: Any = None, episodes: int = 500) -> float:
    return round(float(baselines.evaluate(model, env, episodes, seed=EVALUATION_SEED).returns.mean()), 3)


def shifts(seed: int) -> dict[str, Any]:
    """SAC sees the first dot only in the centre. The scores are cosines, with both dots moved by up to 2 pixels."""
    small = {"total_timesteps": 1200, "learning_starts": 200, "channels": 16, "num_hidden": 64, "batch_size": 32}
    return {
        name: score(
            sac.learn(env="Pointing-v0", random_shift=pad, seed=seed, **small | QUIET),
            gymnasium.make("Pointing-v0", offset=2),
        )
        for name, pad in (("shifts", 2), ("control", 0))
    }


def tints(seed: int) -> dict[str, Any]:
    """PPO2 sees only a grey background. The scores are accuracies on coloured ones."""
    small = {"total_timesteps": 6144, "network": "pixel_cnn", "channels": 8, "num_hidden": 64}
    return {
        name: score(
            ppo2.learn(env="Corner-v0", random_color=color, seed=seed, **small | QUIET),
            gymnasium.make("Corner-v0", new_backgrounds=True),
        )
        for name, color in (("tints", 0.3), ("control", 0))
    }


def vae(seed: int) -> dict[str, Any]:
    """With no reward, the squared error of the VAE beside PPO2 on a rollout that is new to it, and the mean image's."""
    errors: list[float] = []
    small = {"total_timesteps": 8192, "network": "pixel_cnn", "channels": 8, "num_hidden": 64}
    note = [lambda status: errors.append(float(status.metrics["auxiliary/squared_error"]))]
    env = ppo2.learn(env="Wander-v0", auxiliary="vae", callbacks=note, seed=seed, **small | QUIET).make_env()
    pictures = np.array([env.reset(seed=EVALUATION_SEED + n)[0] for n in range(2000)]) / 255
    return {"vae": round(errors[-1], 4), "mean_image": round(float(pictures.var(axis=0).mean()), 4)}


def encoder(seed: int) -> dict[str, Any]:
    """PPO2's steps until its training episodes average MARK, with frozen convolutions. None is over MOST_STEPS."""
    found: dict[str, Any] = {}
    of_network = {"network": "pixel_cnn", "channels": 8, "seed": seed, **QUIET}
    with tempfile.TemporaryDirectory() as scratch:
        data, folder = Path(scratch, "data.npz"), Path(scratch, "encoder")
        player = ppo2.learn(env="Snow-v0", total_timesteps=0, **of_network)
        found["recorded_steps"] = int(
            baselines.record(player, data, None, 1500, seed=seed, random_actions=1).lengths.sum()
        )
        pretrain.learn(data=data, log_path=folder, total_timesteps=1000, batch_size=64, steps_ahead=1, **of_network)
        for name, path in (("pretrained", folder), ("random", None)):
            rows: list[Any] = []
            ppo2.learn(
                env="Snow-v0",
                total_timesteps=MOST_STEPS,
                num_env=8,
                nsteps=64,
                target_return=MARK,
                encoder_path=path,
                freeze_encoder=True,
                callbacks=[lambda status, rows=rows: rows.append((status.steps, status.metrics["eprewmean"]))],
                **of_network,
            )
            steps, mean = rows[-1]
            found |= {name: steps if mean >= MARK else None, f"{name}_return": round(mean, 2)}
    return found


def simulator(seed: int) -> dict[str, Any]:
    """SAC's preset on pictures from MuJoCo, and the same model before it has learned."""
    start = time.perf_counter()
    model = sac.learn(**SIMULATOR, seed=seed, progress=False)
    minutes = round((time.perf_counter() - start) / 60, 1)
    untrained = sac.learn(**SIMULATOR | {"total_timesteps": 0}, seed=seed)
    return {"return": score(model, episodes=10), "untrained": score(untrained, episodes=3), "minutes": minutes}


def main() -> None:
    trials = {trial.__name__: trial for trial in (shifts, tints, vae, encoder, simulator)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="+", choices=trials)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    add_output_flag(parser, "pixels")
    args = parser.parse_args()
    for name in args.trials:
        for seed in args.seeds:
            start = time.process_time()
            found = trials[name](seed) | {"cpu_seconds": round(time.process_time() - start)}
            print(name, seed, found, flush=True)
            add_results(args.output, {name: read_results(args.output).get(name, {}) | {str(seed): found}})


if __name__ == "__main__":
    main()
