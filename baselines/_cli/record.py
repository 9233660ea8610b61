"""`baselines record`: a saved model's episodes as demonstrations."""

from collections.abc import Sequence

from baselines._arguments import Count, Fraction
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.saved_model import model_parser, open_model
from baselines._flags import typed
from baselines._training.evaluation import MAX_EPISODE_STEPS
from baselines._training.recording import check_output, record


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input():
        parser = model_parser("record", "Play episodes with a saved model, and save them for --expert_path.")
        add = parser.add_argument
        add("-o", "--output", default="expert.npz", metavar="FILE", help="Default: %(default)s.")
        add("--episodes", type=typed(Count), default=10, metavar="N", help="Default: 10.")
        add(
            "--random_actions",
            type=typed(Fraction),
            default=0.0,
            metavar="SHARE",
            help="The share of steps with a uniformly random action. Default: 0.",
        )
        add(
            "--max_episode_steps",
            type=typed(Count),
            default=MAX_EPISODE_STEPS,
            metavar="N",
            help="Ends an episode that lasts this long. Default: %(default)s.",
        )
        flags = parser.parse(args)
        check_output(flags.output, "--output")
        scores = record(
            open_model(flags),
            flags.output,
            flags.env,
            flags.episodes,
            seed=flags.seed,
            deterministic=not flags.stochastic,
            random_actions=flags.random_actions,
            max_episode_steps=flags.max_episode_steps,
        )
    print(f"Episodes: {flags.episodes}, of {scores.lengths.sum():,} steps in all")
    print(f"Return:   {scores.returns.mean():.6g} (standard deviation {scores.returns.std():.4g})")
    print(f"File:     {flags.output}")
