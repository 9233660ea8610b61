"""`baselines report`: compare runs on one page, with statistics."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from baselines._arguments import Count
from baselines._cli.exits import exiting_on_bad_input
from baselines._cli.parsing import Parser
from baselines._errors import UsageError
from baselines._flag_values import typed
from baselines._logs.files import printing_warnings, warn
from baselines._logs.runs import is_log_file, require_runs, short_names
from baselines._report.markdown import as_markdown
from baselines._report.methods import merge_versions, name_methods
from baselines._report.metric import metric_of
from baselines._report.notes import notes_on
from baselines._report.page import as_html
from baselines._report.results import read_result
from baselines._report.scales import read_reference
from baselines._report.sheet import as_csv
from baselines._report.study import Study, leave_out_runs, require_key, score_by_evaluation
from baselines._report.tables import summary
from baselines._report.words import one_line
from baselines._storage.atomic import check_writable_file, write_text
from baselines._sweep.records import jobs_without_logs

_FORMATS = {".html": as_html, ".htm": as_html, ".md": as_markdown, ".csv": as_csv}


def main(args: Sequence[str]) -> None:
    with exiting_on_bad_input(), printing_warnings():
        options = _parser().parse(args)
        outputs = options.output or ["report.html"]
        for output in outputs:
            _check_output(output, options.reference)
        study = _read_study(options)
        for output in outputs:
            write_text(output, _FORMATS[Path(output).suffix.lower()](study))
        for heading, text in notes_on(study):
            print(one_line(f"note: {heading}. {text}"), file=sys.stderr)
        print(f"{one_line(summary(study))}\nReport: {one_line(', '.join(outputs))}")


def _read_study(options: argparse.Namespace) -> Study:
    if options.better and options.metric is None:
        raise UsageError("--better says which way a metric is better. Name that with --metric=KEY.")
    reference = None if options.reference is None else read_reference(options.reference)
    places = require_runs(options.dirs)
    top, names = short_names(places)
    named = sorted(zip(names, places, strict=True))
    results = [read_result(place, name, options.steps, options.metric) for name, place in named]
    for run in results:
        for remark in run.remarks:
            warn(one_line(f"{run.name}: {remark}"))
    if options.metric is not None:
        require_key(results, options.metric)
    if options.merge_versions:
        merge_versions(results)
    name_methods(results, top, options.group_by)
    leave_out_runs(results, options.include_unfinished)
    score_by_evaluation(results)
    missing = jobs_without_logs(options.dirs, [place.folder for place in places])
    return Study(options.title, results, reference, options.steps, missing, metric_of(options.metric, options.better))


def _check_output(output: str, reference: str | None) -> None:
    path = Path(output).expanduser()
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"--output names {output}. Name a file that ends in .html, .md or .csv.")
    check_writable_file(output, "--output")
    if is_log_file(path.name) or (reference and path.resolve() == Path(reference).expanduser().resolve()):
        raise UsageError(f"--output names {output}, which reports read. Choose another name, such as report.csv.")


def _parser() -> Parser:
    parser = Parser(
        prog="baselines report",
        description="Compare the runs in and below the folders: learning curves, final scores and statistics.",
    )
    add = parser.add_argument
    add("dirs", nargs="+", metavar="DIR", help="a run's folder, or one with runs below it")
    add(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help="a .html, .md or .csv file; repeat it for several (default: report.html)",
    )
    add("--metric", metavar="KEY", help="compare by the last value of this logged key (default: by return)")
    add(
        "--better",
        choices=["higher", "lower"],
        help="which way the metric is better (default: higher for returns and success rates; else no winner is named)",
    )
    add("--reference", metavar="FILE", help="a CSV file of env,low,high: the ends of each env's scale")
    add("--steps", type=typed(Count), metavar="N", help="take each run as it was at this step (default: at its end)")
    add("--include_unfinished", action="store_true", help="count unfinished runs, with their scores so far")
    add(
        "--group_by",
        choices=["settings", "folder", "run"],
        default="settings",
        help="what tells methods apart; run pools no seeds (default: settings, for runs that have metadata.json)",
    )
    add("--merge_versions", action="store_true", help="treat an env's versions, such as Hopper-v2 and -v5, as one")
    add("--title", default="Training report", help="the report's heading")
    return parser
