"""`baselines export`: a saved model's policy as a file that runs without this package."""

from collections.abc import Sequence
from typing import get_args

from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.parsing import Parser
from baselines._cli.saved_model import add_activation_flag, add_model_argument, open_model
from baselines._export.exporting import Format, write_policy


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input():
        parser = Parser(
            prog="baselines export",
            description="Write a saved model's deterministic policy, from raw observations to the env's actions.",
        )
        add_model_argument(parser)
        parser.add_argument("-o", "--output", required=True, help="The ONNX file, or the SavedModel's folder.")
        parser.add_argument("--format", choices=get_args(Format), default="onnx", help="Default: onnx.")
        parser.add_argument(
            "--env", help="The env of an OpenAI Baselines model, or module:Env-v0 if that registers the network."
        )
        parser.add_argument("--agent", help="For a team, the one agent to export. Default: all, side by side.")
        add_activation_flag(parser)
        flags = parser.parse(args)
        signature, verdict = write_policy(open_model(flags), flags.output, flags.format, flags.agent)
    print(f"Wrote {flags.output}. {verdict}")
    for title, ports in (("Inputs", signature.inputs), ("Outputs", signature.outputs)):
        print(f"{title}:", *ports, sep="\n  ")
    recipe = signature.spec.recipe or signature.spec.wrapping
    if recipe and (recipe.env_type in ("atari", "retro") or recipe.frame_stack > 1 or recipe.wrappers):
        print("The env's wrappers, such as frame stacking, are not inside. Apply them to the observations first.")
