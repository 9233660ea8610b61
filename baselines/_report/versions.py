"""Envs that differ only in their version, such as Hopper-v2 and Hopper-v5."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from baselines._report.results import Result


def versions_of_one_env(envs: Iterable[str]) -> list[list[str]]:
    """The ids of each env that has several, with the newest last."""
    found = defaultdict(list)
    for env in sorted(set(envs)):
        if match := re.fullmatch(r"(.+)-v(\d{1,9})", env):
            found[match[1]].append((int(match[2]), env))
    return [[env for _, env in sorted(versions)] for versions in found.values() if len(versions) > 1]


def merge_versions(results: Sequence[Result]) -> None:
    """Move each run to the newest version of its env that any run has."""
    newest = {old: ids[-1] for ids in versions_of_one_env(run.env for run in results) for old in ids[:-1]}
    for run in results:
        if run.env in newest:
            run.own_version, run.env = run.env, newest[run.env]
