"""Several agents: self-play on tic-tac-toe, the speed of mappo beside the bare env, and the picture of a team.

    python benchmarks/teams.py self_play
    python benchmarks/teams.py speed
    python benchmarks/teams.py picture --model runs/scores/mappo_mpe2.simple_spread_v4/mpe2.simple_spread_v4/mappo-0

`python benchmarks/scores.py --tasks 'mappo *'` trains that model.
"""

import argparse
import statistics
import tempfile
import time
from typing import Any

import numpy as np
from result_files import add_results
from sweeps import ROOT, Task, add_sweep_flags, train

import baselines

SELF_PLAY = Task("ippo", "pettingzoo.classic.tictactoe_v3", 300_000, 3, ("--self_play",))
SPREAD, GAMES, EVALUATION_SEED = "mpe2.simple_spread_v4", 1000, 1000
SPEED_STEPS, ROUNDS = 20_480, 3


def self_play(args: argparse.Namespace) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for run in train(SELF_PLAY, args.runs / SELF_PLAY.folder_name, args.jobs):
        team, results[run.seed] = baselines.load(run.folder), {"seconds": round(run.seconds)}
        for own, other in (team.game.agents, team.game.agents[::-1]):
            scores = baselines.evaluate(team.with_agents({other: "random"}), None, GAMES, seed=EVALUATION_SEED)
            outcomes = {"won": 1, "drawn": 0, "lost": -1}.items()
            results[run.seed][own] = {name: int((scores.agent_returns[own] == x).sum()) for name, x in outcomes}
    return results


def speed(args: argparse.Namespace) -> dict[str, Any]:
    """Steps a second, in turns. Training's leave out its first two updates, which compile."""
    from mpe2 import simple_spread_v4

    from baselines import mappo

    def bare() -> float:
        env, steps = simple_spread_v4.parallel_env(), SPEED_STEPS // 4
        actions = np.random.default_rng(0).integers(5, size=(steps, 3)).tolist()
        env.reset(seed=0)
        start = time.perf_counter()
        for row in actions:
            env.step(dict(zip(env.agents, row, strict=True)))
            if not env.agents:
                env.reset()
        return steps / (time.perf_counter() - start)

    def training(env: Any) -> float:
        marks: list[tuple[int, float]] = []
        callbacks = [lambda status: marks.append((status.steps, time.perf_counter()))]
        with tempfile.TemporaryDirectory() as folder:
            mappo.learn(env=env, total_timesteps=SPEED_STEPS, log_path=folder, log_format=[], callbacks=callbacks)
        return (marks[-1][0] - marks[1][0]) / (marks[-1][1] - marks[1][1])

    ways = {
        "bare": bare,
        "one_process": lambda: training(simple_spread_v4.parallel_env),
        "id": lambda: training(SPREAD),
    }
    rounds = [{name: measure() for name, measure in ways.items()} for _ in range(ROUNDS)]
    return {name: round(statistics.median(each[name] for each in rounds)) for name in ways}


def picture(args: argparse.Namespace) -> dict[str, Any]:
    """The paths of the first four games."""
    import matplotlib.pyplot as plt

    team = baselines.load(args.model)
    env, (figure, axes) = team.make_env(), plt.subplots(1, 4, figsize=(10, 2.6), layout="constrained")
    for seed, panel in enumerate(axes):
        (obs, _), world = env.reset(seed=seed), env.unwrapped.world
        places = [[agent.state.p_pos.copy() for agent in world.agents]]
        while env.agents:
            obs = env.step(team.predict(obs)[0])[0]
            places.append([agent.state.p_pos.copy() for agent in world.agents])
        for agent, path in zip(world.agents, np.swapaxes(places, 0, 1), strict=True):
            (line,) = panel.plot(*path.T)
            panel.add_patch(plt.Circle(path[-1], agent.size, color=line.get_color(), alpha=0.5))
        panel.scatter(*np.transpose([x.state.p_pos for x in world.landmarks]), color="black", marker="x", zorder=3)
        panel.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect=1, xticks=[], yticks=[])
    figure.savefig(ROOT / "docs/spread.png", dpi=90)
    return {}


def main() -> None:
    parts = {part.__name__: part for part in (self_play, speed, picture)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model", help="For the picture.")
    add_sweep_flags(parser, "teams")
    args = parser.parse_args()
    if results := parts[args.part](args):
        add_results(args.output, {args.part: results})
        print(results)


if __name__ == "__main__":
    main()
