"""The words and tables that the page and the Markdown file share. All of it is plain text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from baselines._report.results import FIRST_EPISODES, SUCCESS_RATES, WINDOW, Result
from baselines._report.statistics import RESAMPLES, Estimate
from baselines._report.study import Cell, Study
from baselines._report.words import MISSING, count, duration, listing, number, short


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """The others hold numbers."""


def summary(study: Study) -> str:
    runs, left_out = count(len(study.counted), "run"), len(study.results) - len(study.counted)
    text = f"{runs} of {count(len(study.methods), 'method')} on {count(len(study.envs), 'env')}"
    text += f", up to step {study.cut:,}." if study.cut else "."
    text += f" {left_out:,} more left out." if left_out else ""
    if (key := study.metric.key) is not None:
        return f"{text} Scored by {key}" + (f", where {study.metric.better} is better." if study.metric.better else ".")
    return f"{text} Scored by {_by_env(study, 'evaluation', 'training return')}."


def pairs_text(study: Study) -> str:
    side, verdict = "below" if study.metric.sign < 0 else "above", "better" if study.metric.better else "higher"
    return (
        f"The probability that a run of one method scores {side} a run of another, averaged over the envs that both "
        f"have. A tie counts as half. A method is {verdict} if the whole 95% interval is above 0.5, and a permutation "
        "test agrees at the 5% level. Among many pairs, expect a few to pass by chance."
    )


def scores_text(study: Study) -> str:
    score = _by_env(
        study, "the mean return of its last evaluation", f"the mean training return of its last {WINDOW} episodes"
    )
    score = score if study.metric.key is None else f"the last {study.metric.key} that it logged"
    has_rates = any(run.side_curves.keys() & SUCCESS_RATES for run in study.counted)
    return (
        f"A run's score is {score}. The tables give the mean and the standard deviation (SD) of the seeds' scores, "
        "and a run's mean wall time."
    ) + " A success rate is the mean of the seeds' last ones, if all have one." * has_rates


def _by_env(study: Study, if_evaluated: str, otherwise: str) -> str:
    if study.evaluated_envs in ([], study.envs):
        return if_evaluated if study.evaluated_envs else otherwise
    return f"{if_evaluated} on {listing(study.evaluated_envs)}, and elsewhere {otherwise}"


def overall_text(study: Study) -> str:
    envs, (key, better) = study.overall_envs, study.metric
    if study.reference is not None:
        ends = "high and low" if better == "lower" else "low and high"
        scale = f"Each score is scaled so that 0 and 1 are its env's {ends} reference scores."
    elif key is not None and study.is_scaled:
        top, bottom = ("lowest", "highest") if better == "lower" else ("highest", "lowest")
        scale = (
            f"Scores are scaled for each env: 1 is the {top} score, and 0 is the mean of the runs' first values, or "
            f"the {bottom} score if that is further away. So they compare only within this report."
        )
    elif key is not None:
        scale = f"Scores are plain values of {key}."
    elif study.is_scaled:
        scale = (
            "Scores are scaled for each env: 1 is the best run's, and 0 is where training starts (the mean of the "
            f"runs' first {FIRST_EPISODES} episodes, or the worst score if that is lower). So they compare only "
            "within this report."
        )
    else:
        scale = "Scores are plain returns."
    scale += " On this scale, higher is better." * (study.is_scaled and better == "lower")
    return (
        "The interquartile mean (IQM) is the mean of the middle half of a method's final scores"
        + (f" on {envs[0]}. " if len(envs) == 1 else f" on {len(envs)} envs, which weigh the same. ")
        + f"{scale} The 95% intervals come from {RESAMPLES:,} resamples of the seeds within each env."
    )


def overall_table(study: Study) -> Table:
    # Two decimals for scaled scores.
    like = 10 if study.is_scaled else max(abs(row.iqm.value) for row in study.overall)
    rows = [[row.method, *estimate_cells(row.iqm, like), *estimate_cells(row.mean, like)] for row in study.overall]
    return Table(["Method", "IQM", "95% interval", "Mean", "95% interval"], rows)


def estimate_cells(estimate: Estimate, like: float = 10) -> list[str]:
    interval = " to ".join(number(end, like) for end in estimate.interval) if estimate.interval else MISSING
    return [number(estimate.value, like), interval]


def pairs_table(study: Study) -> Table:
    rows = [
        [pair.method, pair.other, *estimate_cells(pair.probability), str(pair.envs), pair.verdict]
        for pair in study.pairs
    ]
    return Table(["Method", "Against", "Probability", "95% interval", "Envs", "Verdict"], rows, (0, 1, 5))


def scores_table(cells: Sequence[Cell]) -> Table:
    like = max(abs(cell.scores).max() for cell in cells)
    longest = max((cell.seconds for cell in cells if math.isfinite(cell.seconds)), default=0)
    rates = [side for side in SUCCESS_RATES if any(math.isfinite(cell.last_mean(side)) for cell in cells)]
    rows = [
        [
            cell.method,
            number(cell.scores.mean(), like),
            number(cell.deviation, like),
            *(f"{rate:.0%}" if math.isfinite(rate) else MISSING for rate in map(cell.last_mean, rates)),
            str(len(cell.runs)),
            " to ".join(dict.fromkeys([short(cell.steps.min()), short(cell.steps.max())])),
            duration(cell.seconds, longest),
        ]
        for cell in cells
    ]
    names = [SUCCESS_RATES[side].removesuffix(" rate") for side in rates]
    return Table(["Method", "Score", "SD", *names, "Seeds", "Steps", "Time"], rows)


def scale_text(study: Study, env: str) -> str:
    if not (study.is_scaled and env in study.overall_envs):
        return ""
    low, high = (number(end, max(map(abs, study.scales[env]))) for end in study.scales[env])
    return f"In the overall score, {low} counts as 0 and {high} as 1."


def status(run: Result) -> str:
    parts = [f"Left out: {run.left_out}." if run.left_out else ""]
    parts += [f"Ran on {run.own_version}." if run.own_version else ""]
    parts += [f"Got to {run.unfinished}." if run.unfinished else "", *run.remarks]
    return " ".join(filter(None, parts))


def run_metrics(run: Result) -> str:
    metrics = [f"score {number(run.score)}" if math.isfinite(run.score) else "", f"{run.steps:,.0f} steps"]
    metrics += [duration(run.seconds) if math.isfinite(run.seconds) else ""]
    return ", ".join(filter(None, [*metrics, "" if run.seed is None else f"seed {run.seed}"]))


def remarks(study: Study, run: Result) -> str:
    versions = study.version_sets.get(run.versions, "") if len(study.version_sets) > 1 else ""
    return f"{status(run)} {versions}".strip()
