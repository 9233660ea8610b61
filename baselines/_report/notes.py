"""What a reader has to know before trusting the scores."""

import math
from collections.abc import Iterator

from baselines._logs.curves import are_doubtful_seeds
from baselines._report.methods import grouped, versions_of_one_env
from baselines._report.results import EPISODES, EVALUATION, LOGGED_MEAN, UNKNOWN_ENV, WINDOW
from baselines._report.statistics import ENOUGH_SEEDS
from baselines._report.study import MOST_COMPARED, NO_SCORE, REPEAT, UNFINISHED, Study
from baselines._report.words import count, listing

_EQUAL_LENGTH = 0.9

Note = tuple[str, str]
"""A heading and a text."""


def notes_on(study: Study) -> list[Note]:
    return [*_on_metric(study), *_on_seeds(study), *_on_runs_left_out(study), *_on_envs(study), *_on_scores(study)]


def _on_metric(study: Study) -> Iterator[Note]:
    key, better = study.metric
    if key is None:
        return
    if better is None:
        yield (
            "No winner is named",
            f"Give --better=lower or --better=higher to say which way {key} is better. The highest come first.",
        )
    if names := [run.name for run in study.results if not run.has_key]:
        yield "Runs that lack the metric are left out", f"{listing(names)}. They log no numbers for {key}."
    if names := [
        run.name for run in study.counted if not run.counts_rows and run.curve.steps[-1] < _EQUAL_LENGTH * run.steps
    ]:
        yield "Scores from before the end", f"{listing(names)}. They logged no {key} in the last tenth of their steps."


def _on_seeds(study: Study) -> Iterator[Note]:
    undescribed = ([run.name for run in cell.runs if not run.metadata] for cell in study.cells.values())
    if names := [name for seeds in undescribed if are_doubtful_seeds(seeds) for name in seeds]:
        yield (
            "Numbers in folder names are taken for seeds",
            f"{listing(names)}. They have no metadata.json, so names that differ only in the last number make one "
            "method. If that number is a setting, give --group_by=run, or end each name with a seed, as in -0.",
        )
    if few := [cell for cell in study.cells.values() if len(cell.runs) < ENOUGH_SEEDS]:
        fewest, most = min(len(cell.runs) for cell in few), max(len(cell.runs) for cell in few)
        seeds = count(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
        if len(few) == len(study.cells):
            text = f"Each method has only {seeds} on an env."
        else:
            text = f"Only {seeds}: {listing(f'{cell.method} on {cell.env}' for cell in few)}."
        text += f" With fewer than {ENOUGH_SEEDS}, intervals come out too narrow, so no winner is named."
        yield "Too few seeds to conclude", text + " One seed gives no interval." * (fewest == 1)


def _on_runs_left_out(study: Study) -> Iterator[Note]:
    advice = {
        UNFINISHED: (
            "Unfinished runs are left out",
            "They are still going, were stopped or failed. Leaving out failures flatters a method: "
            "--include_unfinished counts them, and --steps compares all runs at an earlier step.",
        ),
        NO_SCORE: (
            "Runs without a score are left out",
            "Their logs end without a finite return. Offline algorithms and bc log one only with --eval_episodes.",
        ),
        REPEAT: (
            "Repeated seeds count once",
            "Each repeats the seed or the logs of another run of its method, and is left out. If the folders hold "
            "different methods, give --group_by=folder.",
        ),
    }
    if study.cut is not None:
        advice[UNFINISHED] = "Short runs are left out", "They end before --steps. --include_unfinished counts them."
    runs = study.results
    if study.metric.key is not None:
        runs = [run for run in runs if run.has_key]
        advice[NO_SCORE] = advice[NO_SCORE][0], f"Their last {study.metric.key} is infinite, or none is before --steps."
    for reason, (heading, text) in advice.items():
        if names := [run.name for run in runs if run.left_out == reason]:
            yield heading, f"{listing(names)}. {text}"
    if names := [run.name for run in study.counted if run.unfinished]:
        goal = "reached --steps" if study.cut else "finished"
        why = f" No run has {goal}." if len(names) == len(study.counted) else ""
        yield "Unfinished runs are counted", f"{listing(names)}, with their scores so far.{why}"
    if study.jobs_without_logs:
        yield "Jobs of the sweep have no logs", f"{listing(study.jobs_without_logs)}. They failed or haven't begun."


def _on_envs(study: Study) -> Iterator[Note]:
    if merged := sorted({f"{run.own_version} counts as {run.env}" for run in study.counted if run.own_version}):
        yield (
            "Versions of an env are merged",
            f"{listing(merged)}. Versions can differ in physics and rewards, so a gap may come from the env.",
        )
    lacks = {method: [env for env in study.envs if (env, method) not in study.cells] for method in study.methods}
    if gaps := [f"{method} (no {listing(envs)})" for method, envs in lacks.items() if envs]:
        ranked = {row.method for row in study.overall}
        dropped = [*(env for env in study.scales if env not in study.overall_envs), *sorted(lacks.keys() - ranked)]
        text = f" The overall score leaves out {listing(dropped)}." if dropped else ""
        text += " Pairs are compared on the envs that both have."
        if versions := versions_of_one_env(study.envs):
            text += f" --merge_versions treats {listing(versions[0])} as one env."
        yield "Some methods lack an env", f"{listing(gaps)}.{text}"
    if unscaled := [env for env in study.envs if env not in study.scales]:
        yield "No reference score", f"The overall score leaves out {listing(unscaled)}."
    if names := [run.name for run in study.counted if run.env == UNKNOWN_ENV]:
        yield "Logs that name no env", f"{listing(names)}. They are taken to be of one env."
    if len(study.methods) > MOST_COMPARED:
        yield "Many methods", f"Only the best {MOST_COMPARED} of {len(study.methods):,} are compared in pairs."


def _on_scores(study: Study) -> Iterator[Note]:
    unequal = []
    for runs in grouped(study.counted, lambda run: (run.env, run.is_offline)):
        least, most = min(run.steps for run in runs), max(run.steps for run in runs)
        if least < _EQUAL_LENGTH * most:
            unequal.append(f"{runs[0].env} ({least:,.0f} to {most:,.0f} steps)")
    if unequal:
        advice = "Each run is scored at its own end." + " --steps scores all at the same step." * (study.cut is None)
        yield "Runs of unequal length", f"{listing(unequal)}. {advice}"
    by_training = [run for run in study.counted if not run.is_scored_by_evaluation]
    partly = {run.env for run in by_training if math.isfinite(run.evaluation)}
    if names := [run.name for run in by_training if run.env in partly and not math.isfinite(run.evaluation)]:
        yield "Some runs have no evaluation", f"{listing(names)}. So their envs go by training return."
    if names := [run.name for run in by_training if run.source == EPISODES and run.episodes < WINDOW]:
        yield f"Fewer than {WINDOW} episodes", f"{listing(names)}. Their scores take in the start of training."
    for source, score in ((EVALUATION, "evaluation"), (LOGGED_MEAN, "logged mean return")):
        if runs := [run for run in (study.counted if source == EVALUATION else by_training) if run.source == source]:
            offline = [run.method for run in runs if run.is_offline]
            steps = f" The steps of {listing(offline)} are gradient steps." if offline else ""
            text = f"{listing(run.method for run in runs)}. With no training episodes, the last {score} is the score."
            yield f"Scored by {score}", text + steps
    if names := [run.name for run in study.results if run.remarks]:
        yield "Damaged logs or returns", f"{listing(names)}. The list of runs says what was skipped."
