"""`baselines evaluate`: a saved model's score."""

import contextlib
import json
import sys
from collections.abc import Sequence

from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.saved_model import add_episode_flags, model_parser, open_model
from baselines._training.evaluation import evaluate


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input():
        parser = model_parser("evaluate", "Play episodes with a saved model, and report its score.")
        add_episode_flags(parser)
        parser.add_argument("--json", action="store_true", help="Prints one JSON object, with all returns and lengths.")
        flags = parser.parse(args)
        with contextlib.redirect_stdout(sys.stderr):  # nothing that an env prints may spoil the JSON
            result = evaluate(
                open_model(flags),
                flags.env,
                flags.episodes,
                seed=flags.seed,
                deterministic=not flags.stochastic,
                max_episode_steps=flags.max_episode_steps,
            )
    summary = {
        "episodes": flags.episodes,
        "mean_return": result.returns.mean(),
        "std_return": result.returns.std(),
        "mean_length": result.lengths.mean(),
        "success_rate": None if result.successes is None else result.successes.mean(),
    }
    summary |= {"agent_returns": result.agent_means} if result.agent_returns else {}
    if flags.json:
        print(json.dumps({**summary, "returns": result.returns.tolist(), "lengths": result.lengths.tolist()}))
        return
    print(f"Episodes:     {flags.episodes}")
    print(f"Return:       {summary['mean_return']:.6g} (standard deviation {summary['std_return']:.4g})")
    for agent, mean in result.agent_means.items():
        print(f"  {agent + ':':<11} {mean:.6g}")
    print(f"Length:       {summary['mean_length']:.6g}")
    if result.successes is not None:
        print(f"Success rate: {summary['success_rate']:.1%}")
