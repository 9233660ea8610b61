"""The report's tables as Markdown."""

import html
import re
from collections.abc import Iterator, Sequence

from baselines._report import tables
from baselines._report.notes import notes_on
from baselines._report.study import Study
from baselines._report.words import one_line

# Markup, maths, and what would turn into a link or an emoji. An underscore within a word is none of these.
_SPECIAL = re.compile(r"[\\`*\[\]|~$#{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def as_markdown(study: Study) -> str:
    return "\n\n".join(filter(None, _blocks(study))) + "\n"


def _blocks(study: Study) -> Iterator[str]:
    yield from (f"# {_text(study.title)}", _text(tables.summary(study)))
    yield "\n".join(f"- **{heading}.** {_text(text)}" for heading, text in notes_on(study))
    yield from ("## Overall score", _text(tables.overall_text(study)), _table(tables.overall_table(study)))
    yield from ("## Final scores", _text(tables.scores_text(study)))
    for env in study.envs:
        yield from (f"### {_text(env)}", _table(tables.scores_table(study.cells_on(env))))
        yield tables.scale_text(study, env)
    if study.pairs:
        yield from ("## Head to head", tables.pairs_text(study), _table(tables.pairs_table(study)))

    rows = [[run.name, run.method, tables.run_metrics(run), tables.remarks(study, run)] for run in study.results]
    yield from ("## Runs", _table(tables.Table(["Run", "Method", "Result", "Remarks"], rows, range(4))))
    commands = [f"# {one_line(run.name)}\n{one_line(run.command)}" for run in study.results if run.command]
    if code := "\n".join(commands):
        fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", code)])))
        yield f"{fence}\n{code}\n{fence}"
    yield from (f"{name}: {_text(packages)}" for packages, name in study.version_sets.items())


def _table(table: tables.Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_text, cells))} |"

    rule = "".join("|---" if place in table.text_columns else "|--:" for place in range(len(table.columns)))
    return "\n".join([line(table.columns), f"{rule}|", *map(line, table.rows)])


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
