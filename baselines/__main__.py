"""The `baselines` command."""

import importlib
import os
import sys
from collections.abc import Sequence

import baselines
from baselines._cli.exits import exiting_on_bad_input
from baselines._errors import UsageError, suggest
from baselines._tensor.quick_import import claim_process

# Each module has `main(args)`.
_COMMANDS = {
    "train": ("baselines.run", "Train a policy. The same as python -m baselines.run."),
    "pretrain": ("baselines._cli.pretrain", "Train an image encoder on stored trajectories, with no env."),
    "evaluate": ("baselines._cli.evaluate", "Report a saved model's score."),
    "play": ("baselines._cli.play", "Show a saved model in a window, or film it."),
    "record": ("baselines._cli.record", "Save a model's episodes as demonstrations."),
    "export": ("baselines._cli.export", "Write a model's policy as ONNX or a SavedModel."),
    "plot": ("baselines._cli.plot", "Draw the learning curves of runs."),
    "sweep": ("baselines._cli.sweep", "Train on a grid of algorithms, envs, options and seeds."),
    "tune": ("baselines._cli.tune", "Search for hyperparameters, and check the best on fresh seeds."),
    "report": ("baselines._cli.report", "Compare runs on one page, with statistics."),
}


def main(args: Sequence[str] | None = None) -> None:
    if args is None:
        claim_process()
    command, *rest = list(sys.argv[1:] if args is None else args) or ["--help"]
    if command in ("-h", "--help"):
        print("usage: baselines COMMAND [options]\n\ncommands, each with its own --help:")
        print("\n".join(f"  {name:<10}{summary}" for name, (_, summary) in _COMMANDS.items()))
    elif command == "--version":
        print(baselines.__version__)
    else:
        if os.getcwd() not in sys.path:  # as under python -m, so that --env=module:Env-v0 finds the module
            sys.path.append(os.getcwd())
        with exiting_on_bad_input():
            if command not in _COMMANDS:
                advice = "Put train before the flags." if command.startswith("-") else suggest(command, _COMMANDS)
                raise UsageError(f"There is no command {command!r}. {advice}")
            run_command = importlib.import_module(_COMMANDS[command][0]).main
        run_command(rest)


if __name__ == "__main__":
    main()
