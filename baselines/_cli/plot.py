"""`baselines plot`: draw the learning curves of runs."""

from collections.abc import Sequence

from baselines._algorithms import FOR_IMAGES
from baselines._arguments import Count, conform
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.parsing import Parser
from baselines._logs.chart import BANDS, draw_chart
from baselines._logs.curves import RunLogs, group_runs, load_curves
from baselines._logs.figures import check_picture_path, printable, save_picture
from baselines._logs.files import printing_warnings
from baselines._logs.runs import require_runs
from baselines._logs.suffixes import RunPlace


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input(), printing_warnings():
        options = _parser().parse(args)
        window = conform("--window", options.window, Count | None)
        check_picture_path(options.output)
        places = require_runs(options.dirs)
        runs = load_curves(places, options.x_key, list(dict.fromkeys(options.key or _usual_keys(places))))
        save_picture(
            draw_chart(group_runs(runs, options.separate), window, options.band, options.title), options.output
        )
        print(f"Plotted {len(runs):,} run{'s' * (len(runs) > 1)} in {printable(options.output)}")


def _usual_keys(places: Sequence[RunPlace]) -> list[str]:
    """Pre-training has no returns."""
    if not all(RunLogs(place).metadata.get("algorithm") in FOR_IMAGES for place in places):
        return ["return"]
    return ["loss", "validation_loss"] if all("validation_loss" in RunLogs(x).progress for x in places) else ["loss"]


def _parser() -> Parser:
    parser = Parser(
        prog="baselines plot",
        description="Draw the runs in and below the folders: a panel for each env, and a line for each group of seeds.",
    )
    add = parser.add_argument
    add("dirs", nargs="+", metavar="DIR", help="a run's folder, or one with runs below it")
    add("-o", "--output", default="curves.png", metavar="FILE", help="a .png, .svg or .pdf file (default: curves.png)")
    add("-y", "--key", action="append", help="return (default), length, or any logged key; repeat it for more panels")
    add("-x", "--x_key", default="timesteps", metavar="KEY", help="timesteps (default), episodes, hours, or a key")
    add("--window", type=float, metavar="N", help="draw the mean of the last N values (default: up to 100 episodes)")
    add("--band", choices=list(BANDS), default="std", help="what to shade around the mean of seeds (default: std)")
    add("--separate", action="store_true", help="draw each run by itself")
    add("--title", default="", help="a heading for the picture")
    return parser
