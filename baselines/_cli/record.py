"""`baselines record`: a saved model's episodes as demonstrations."""

from collections.abc import Sequence

from baselines._arguments import Fraction
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.saved_model import add_episode_flags, model_parser, open_model
from baselines._flag_values import typed
from baselines._training.recording import check_output, record


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input():
        parser = model_parser("record", "Play episodes with a saved model, and save them for --expert_path.")
        add = parser.add_argument
        add("-o", "--output", default="expert.npz", metavar="FILE", help="Default: %(default)s.")
        add_episode_flags(parser)
        add(
            "--random_actions",
            type=typed(Fraction),
            default=0.0,
            metavar="SHARE",
            help="The share of steps with a uniformly random action. Default: 0.",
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
