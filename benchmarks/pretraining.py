"""What each method of `baselines pretrain` learns of a randomly walking dot, and what it learns in a control.

    python benchmarks/pretraining.py
    python benchmarks/pretraining.py --methods cpc vae --dot 1

A control shuffles the frames in time, or for inverse and pixel_control the actions.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from result_files import add_output_flag, add_results

from baselines import kit, pretrain
from baselines.kit import tf

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.pretrain import dots, trials


class Collapsing(pretrain.METHODS["similarity"]):  # type: ignore[misc]
    """Similarity with neither a predictor nor a target, for which a constant latent is the best."""

    def loss(self, windows: pretrain.Windows, noise: Any, training: bool = True) -> tuple[tf.Tensor, kit.Metrics]:
        first, last = (self.projection(self._maps(windows.obs[:, end], training)) for end in (0, -1))
        return self._compare(first, first, last)


def measure(method: str, seed: int, dot: int, is_control: bool = False, **keywords: Any) -> dict[str, float]:
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        metrics = trials.trial(method, seed, folder, is_control, dot, **keywords)
    return {name: round(value, 4) for name, value in metrics.items()} | {
        "cpu_seconds": round(time.process_time() - start)
    }


def of_method(method: str, seeds: list[int], dot: int) -> dict[str, Any]:
    results: dict[str, Any] = {"settings": trials.SETTINGS[method], "runs": [measure(method, x, dot) for x in seeds]}
    if method != "vae":  # it ignores time
        results["shuffled"] = [measure(method, seed, dot, is_control=True) for seed in seeds]
    results["untrained"] = [measure(method, seed, dot, total_timesteps=1, lr=0) for seed in seeds]
    if method == "similarity":
        usual, pretrain.METHODS[method] = pretrain.METHODS[method], Collapsing
        results["without_predictor_and_target"] = [measure(method, seed, dot) for seed in seeds]
        pretrain.METHODS[method] = usual
    return {"seeds": seeds} | results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--methods", nargs="+", choices=list(trials.SETTINGS), default=list(trials.SETTINGS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--dot", type=int, default=dots.DOT, help="Its side in pixels. Default: %(default)s.")
    add_output_flag(parser, "pretraining")
    args = parser.parse_args()
    for method in args.methods:
        results = {f"{method}, dot of {args.dot}": of_method(method, args.seeds, args.dot)}
        print(results, flush=True)
        add_results(args.output, results)


if __name__ == "__main__":
    main()
