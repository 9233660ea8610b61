"""The image model: what augmentation gains, what telling it the transformation does, and the cost of attention.

    python benchmarks/distaug.py shapes inversion attention

The first two train the tiny model on 8x8 grey images of 16 levels, each with its control.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from result_files import add_output_flag, add_results

from baselines import distaug

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.distaug import images

TINY = {"levels": 16, "batch_size": 32, "weight_averaging": 0, "num_samples": 0, "log_interval": 10**6}
TRAINING_IMAGES, HELD_OUT_IMAGES, SAMPLES = 100, 400, 500


def train(data: np.ndarray, steps: int, seed: int, **options: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"log_path": folder, "log_format": [], "progress": False, "validation_fraction": 0}
        return distaug.learn(data=data, total_timesteps=steps, seed=seed, **quiet, **options)


def shapes(seed: int) -> dict[str, Any]:
    """Bits per dimension after 1,500 steps."""
    data = images.shapes(TRAINING_IMAGES + HELD_OUT_IMAGES, np.random.default_rng(seed))
    parts, results = {"training": data[:TRAINING_IMAGES], "held_out": data[TRAINING_IMAGES:]}, {}
    for families in ("rotation,transposition", "none"):
        model = train(parts["training"], 1500, seed, augmentations=families, **TINY)
        results[families] = {name: round(float(model.score(part).mean()), 3) for name, part in parts.items()}
    return results


def inversion(seed: int) -> dict[str, Any]:
    """The share of dark samples after 1,000 steps on dark images, half of which are inverted."""
    data, results = images.dark(TRAINING_IMAGES, np.random.default_rng(seed)), {}
    for name, conditional in (("told", True), ("withheld", False)):
        model = train(data, 1000, seed, augmentations="inversion", conditional=conditional, **TINY)
        results[name] = images.share_of_dark(model.sample(SAMPLES, seed=seed))
    return results


def attention(seed: int) -> dict[str, Any]:
    """CPU seconds of a gradient step of the default model on two 32x32 colour images, and of drawing 16."""
    data, results = np.random.default_rng(seed).integers(256, size=(2, 32, 32, 3)), {}
    for kinds in ("local,strided", "dense"):
        times: list[float] = []
        clock = [lambda _, times=times: times.append(time.process_time())]
        model = train(data, 6, seed, attention=kinds, num_samples=0, callbacks=clock)
        results[kinds] = {"step": round(float(np.median(np.diff(times))), 3)}
        if kinds != "dense":
            start = time.process_time()
            model.sample(16)
            results[kinds]["samples"] = round(time.process_time() - start, 1)
    return results


def main() -> None:
    parts = {part.__name__: part for part in (shapes, inversion, attention)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="attention takes only the first.")
    add_output_flag(parser, "distaug")
    args = parser.parse_args()
    for name in args.parts:
        results = {}
        for seed in args.seeds[:1] if name == "attention" else args.seeds:
            results[seed] = parts[name](seed)
            print(name, seed, results[seed], flush=True)
        add_results(args.output, {name: results})


if __name__ == "__main__":
    main()
