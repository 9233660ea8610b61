"""Plot the scores of the models of behavior_clone and run_mujoco against the episodes that they learned from."""

import argparse
import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from baselines._demos.reading import read_demonstrations
from baselines._envs.entrance import as_vec_env
from baselines._envs.ids import resolve_id
from baselines._errors import UsageError
from baselines._logs import figures
from baselines._storage.model_file import read_model
from baselines._stored_settings import stored_recipe
from baselines._training.evaluation import play_episodes
from baselines.gail import _script
from baselines.gail.run_mujoco import runner
from baselines.ppo1._script import reporting_errors

__all__ = ["main"]

_Curves = Mapping[str, Mapping[int, float]]


def main(args: Sequence[str] | None = None) -> None:
    parser = _script.policy_parser(__doc__)
    add = parser.add_argument
    add(
        "--env", required=True, help="A name such as Hopper, for the version that the models were trained on, or an id."
    )
    add("--expert_path", help=f"The demonstrations. Default: {_script.default_expert_path('<env>')}.")
    add("--result_dir", default="result", metavar="DIR", help="Where the two plots go. Default: %(default)s.")
    flags = parser.parse_args(args)
    with reporting_errors(parser):
        name = _script.short_name(flags.env)
        models = _models(Path(flags.checkpoint_dir), name, flags.seed)
        saved = read_model(models[0][2])
        recipe = stored_recipe(saved["env"]["recipe"], saved["path"]) if flags.env == name else None
        env_id = resolve_id(recipe.registered_id() if recipe else flags.env)
        policy = "stochastic" if flags.stochastic_policy else "deterministic"
        paths = [
            Path(flags.result_dir, f"{name}-{kind}-{policy}-scores.png") for kind in ("unnormalized", "normalized")
        ]
        figures.check_picture_path(paths[0])
        curves, chance = _scores(flags, models, name, env_id), _random_score(env_id, flags.seed)

        def share_of_gap(limit: int, score: float) -> float:
            return (score - chance) / (curves["Expert"][limit] - chance or math.nan)

        _draw(curves, lambda limit, score: score, name, "Mean return", paths[0])
        _draw(curves, share_of_gap, name, "Score, from random actions (0) to the expert (1)", paths[1])
    for method, scores in curves.items():
        print(f"{method}: " + ", ".join(f"{score:.6g} from {limit}" for limit, score in sorted(scores.items())))
    print(f"Random actions: {chance:.6g}\nPlots: {paths[0]} and {paths[1]}")


def _scores(flags: argparse.Namespace, models: list[tuple[str, int, Path]], name: str, env_id: str) -> _Curves:
    """By method, and then by the number of demonstrated episodes."""
    demos = read_demonstrations(flags.expert_path or _script.default_expert_path(name))
    if demos.returns is None:
        raise UsageError(f"{demos.source} has no returns to compare with. Add ep_rets, or use baselines record.")
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for method, limit, path in models:
        episodes = len(demos.returns) if limit < 0 else min(limit, len(demos.returns))
        curves["Expert"][episodes] = float(demos.returns[:episodes].mean())
        _, curves[method][episodes] = runner(
            env_id,
            _script.policy_function(flags.policy_hidden_size),
            path,
            _script.LONGEST_EPISODE,
            _script.EVALUATION_EPISODES,
            flags.stochastic_policy,
            seed=flags.seed,
        )
    return curves


def _models(folder: Path, name: str, seed: int) -> list[tuple[str, int, Path]]:
    """(method, limit, file) for each task of this env and seed."""
    files = [task / task.name for task in sorted(folder.glob("*")) if (task / task.name).is_file()]
    tasks = [(_script.parts_of_task(file.name), file) for file in files]
    chosen = [(task, file) for task, file in tasks if task and (task["env"], int(task["seed"])) == (name, seed)]
    if not chosen:
        raise UsageError(
            f"{folder} has no model for {name} with the seed {seed}. Train some with baselines.gail.behavior_clone and "
            "baselines.gail.run_mujoco, or check --checkpoint_dir and --seed."
        )
    varies = len({task["settings"] for task, _ in chosen if "settings" in task}) > 1

    def label(task: Mapping[str, str]) -> str:
        method = task["method"].replace("trpo_gail", "GAIL").replace("ppo_gail", "GAIL with PPO")
        details = f" ({task['settings']})" if varies and "settings" in task else ""
        return method.replace(".with_pretrained", " after BC") + details

    return [(label(task), int(task["limit"]), file) for task, file in chosen]


def _random_score(env_id: str, seed: int) -> float:
    with contextlib.closing(as_vec_env(env_id)) as venv:
        venv.action_space.seed(seed)

        def act(*_: Any) -> np.ndarray:
            return np.array([venv.action_space.sample()])

        return float(
            play_episodes(act, venv, _script.EVALUATION_EPISODES, seed, _script.LONGEST_EPISODE).returns.mean()
        )


def _draw(curves: _Curves, height: Callable[[int, float], float], title: str, ylabel: str, path: Path) -> None:
    figure = Figure(figsize=(6.4, 4.2))
    axes, lines = figure.subplots(), []
    for index, scores in enumerate(curves.values()):
        limits = sorted(scores)
        heights = [height(limit, scores[limit]) for limit in limits]
        lines += axes.plot(
            limits, heights, "o-" if index else "_--", color=figures.colour(index - 1) if index else "0.4"
        )
    axes.set_xticks(sorted(curves["Expert"]))
    figures.label_axes(axes, title, "Demonstrated episodes", ylabel)
    figures.add_legend(axes, lines, list(curves))
    figures.save_picture(figure, path)


if __name__ == "__main__":
    main()
