"""The report's numbers as one CSV table, in full precision. The column `table` says what each row is."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from baselines._logs.cells import to_cell, to_line
from baselines._report.notes import notes_on
from baselines._report.results import SUCCESS_RATES
from baselines._report.statistics import Estimate
from baselines._report.study import Study
from baselines._report.tables import status

FORMAT_VERSION = 2
_COLUMNS = (
    *("table", "env", "method", "against"),
    *("value", "low", "high", "p_value", "sd", "seeds", "envs", "steps", "seconds"),
    *("run", "seed", "counted", "remark", "command", "versions", "format_version", "scored_by", "metric", "better"),
)


def as_csv(study: Study) -> str:
    def cell(value: Any) -> str:
        return "" if value == "" or (isinstance(value, float) and math.isnan(value)) else to_cell(value)

    shared = {"format_version": FORMAT_VERSION, "metric": study.metric.key or "return", "better": study.metric.better}
    rows = (shared | row for row in _rows(study))
    return to_line(_COLUMNS) + "".join(to_line(cell(row.get(name)) for name in _COLUMNS) for row in rows)


def _rows(study: Study) -> Iterator[dict[str, Any]]:
    for cell in study.cells.values():
        score = {"value": cell.scores.mean(), "sd": cell.deviation, "scored_by": cell.scored_by}
        effort = {"seeds": len(cell.runs), "steps": round(cell.steps.mean()), "seconds": cell.seconds}
        yield {"table": "score", "env": cell.env, "method": cell.method, **score, **effort}
    for side, cell in itertools.product(SUCCESS_RATES, study.cells.values()):
        if math.isfinite(rate := cell.last_mean(side)):
            facts = {"env": cell.env, "method": cell.method, "seeds": len(cell.runs)}
            yield {"table": "success", "metric": side, "value": rate, **facts}
    for table in ("iqm", "mean"):
        for row in study.overall:
            yield {"table": table, "method": row.method, "envs": len(study.overall_envs), **_cells(getattr(row, table))}
    for pair in study.pairs:
        outcome = {"envs": pair.envs, "p_value": pair.p_value, "remark": pair.verdict, **_cells(pair.probability)}
        yield {"table": "probability", "method": pair.method, "against": pair.other, **outcome}
    for env in study.overall_envs if study.is_scaled else ():
        yield {"table": "scale", "env": env, **study.scales[env]._asdict()}
    for run in study.results:
        facts = {name: getattr(run, name) for name in ("env", "method", "seconds", "seed", "command", "versions")}
        outcome = {"value": run.score, "steps": round(run.steps), "counted": not run.left_out, "remark": status(run)}
        yield {"table": "run", "run": run.name, "scored_by": run.scored_by, **facts, **outcome}
    for heading, text in notes_on(study):
        yield {"table": "note", "remark": f"{heading}. {text}"}


def _cells(estimate: Estimate) -> dict[str, Any]:
    low, high = estimate.interval or (None, None)
    return {"value": estimate.value, "low": low, "high": high, "seeds": estimate.seeds}
