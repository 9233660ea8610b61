"""The report as one HTML page, which has no script and loads nothing."""

import re
from collections.abc import Iterator, Sequence

from baselines._report import drawings, tables
from baselines._report.drawings import escape
from baselines._report.methods import grouped
from baselines._report.notes import notes_on
from baselines._report.results import WINDOW, Result
from baselines._report.statistics import Estimate
from baselines._report.study import BETTER, WORSE, Pair, Study
from baselines._report.style import style_sheet
from baselines._report.words import MISSING, count

_MOST_BANDS = 4
_MOST_LISTED_PAIRS = 6
_MOST_OPEN_RUNS = 6


def as_html(study: Study) -> str:
    return "\n".join(_Page(study).parts()) + "\n"


class _Page:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._classes = {method: f"m{number}" for number, method in enumerate(study.methods)}

    def parts(self) -> Iterator[str]:
        study = self._study
        sections = [
            ("overall", "Overall score", self._overall()),
            ("curves", "Learning curves", self._curves()),
            ("scores", "Final scores", self._scores()),
            *([("pairs", "Head to head", self._pairs())] if study.pairs else []),
            ("runs", "Runs", self._runs()),
        ]
        yield '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
        yield """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        yield f"<title>{escape(study.title)}</title><style>{style_sheet(len(study.methods))}</style></head><body>"
        yield f"<header><h1>{escape(study.title)}</h1>{_paragraph(tables.summary(study))}<nav>"
        yield from (f'<a href="#{name}">{heading}</a>' for name, heading, _ in sections)
        yield "</nav></header><main>"
        if notes := [f"<li><b>{note.heading}.</b> {_with_whole_flags(note.text)}</li>" for note in notes_on(study)]:
            yield from ('<ul class="notes">', *notes, "</ul>")
        for name, heading, content in sections:
            yield from (f'<section id="{name}"><h2>{heading}</h2>', *content, "</section>")
        yield "</main></body></html>"

    def _overall(self) -> Iterator[str]:
        study = self._study
        ends = [end for row in study.overall for end in (row.iqm.value, *(row.iqm.interval or ()))]
        ends += [0, 1] if study.is_scaled else []
        bars = self._bars([(row.method, row.iqm) for row in study.overall], drawings.axis_over(min(ends), max(ends), 3))
        yield _paragraph(tables.overall_text(study))
        yield self._table("overall", tables.overall_table(study), 1, bars)

    def _pairs(self) -> Iterator[str]:
        study = self._study
        yield _paragraph(tables.PAIRS_TEXT)
        if len(study.pairs) <= _MOST_LISTED_PAIRS:
            bars = self._bars([(pair.method, pair.probability) for pair in study.pairs], drawings.axis_over(0, 1, 2))
            yield self._table("pairs", tables.pairs_table(study), 2, bars)
            return
        pairs = {(way.method, way.other): way for pair in study.pairs for way in (pair, pair.turned())}
        yield _paragraph("Each row against each column: bold on blue is better, and italic on orange is worse.")
        yield '<div class="scroll"><table class="matrix"><thead><tr><th>Method</th>'
        for rank, method in enumerate(study.paired_methods, 1):
            yield f'<th title="{escape(method)}">{rank}</th>'
        yield "</tr></thead><tbody>"
        for rank, method in enumerate(study.paired_methods, 1):
            name = f'<span class="name"><span class="rank">{rank}</span>{escape(method)}</span>'
            cells = "".join(_matrix_cell(pairs.get((method, other))) for other in study.paired_methods)
            yield f'<tr><th scope="row" class="text">{name}</th>{cells}</tr>'
        yield "</tbody></table></div>"

    def _curves(self) -> Iterator[str]:
        study = self._study
        yield _paragraph(
            f"The mean training return of the last {WINDOW} episodes. A line is the mean of the seeds, and its band "
            "spans the worst to the best. A seed that has ended keeps its last value."
            + (" Click on methods to pick them out, with their bands." if len(study.methods) > 1 else "")
        )
        yield '<div class="legend">'
        for method, name in self._classes.items():
            yield f'<label><input type="checkbox" id="{name}">{self._method(method)}</label>'
        yield "</div>"
        for env in study.envs:
            cells = study.cells_on(env)
            yield f'<h3>{escape(env)}</h3><div class="charts{" crowded" * (len(cells) > _MOST_BANDS)}">'
            yield from (*drawings.curves(cells, self._classes), "</div>")

    def _scores(self) -> Iterator[str]:
        yield _paragraph(tables.scores_text(self._study))
        for env in self._study.envs:
            yield f"<h3>{escape(env)}</h3>{self._table('scores', tables.scores_table(self._study.cells_on(env)), 1)}"
            if scale := tables.scale_text(self._study, env):
                yield f"<small>{scale}</small>"

    def _runs(self) -> Iterator[str]:
        results, versions = self._study.results, tables.version_sets(self._study)
        for runs in grouped(sorted(results, key=lambda run: run.method), lambda run: run.method):
            left_out = sum(bool(run.left_out) for run in runs)
            size = count(len(runs), "run") + f", {left_out:,} left out" * (left_out > 0)
            yield f"<details{' open' * (len(results) <= _MOST_OPEN_RUNS)}>"
            yield f"<summary>{escape(runs[0].method)} <small>{size}</small></summary>"
            yield from (_run(run, versions.get(run.versions, "") * (len(versions) > 1)) for run in runs)
            yield "</details>"
        yield from (_paragraph(f"{name}: {packages}") for packages, name in versions.items())
        if not all(run.metadata for run in results):
            yield _paragraph("Runs without metadata.json record no command, seed or versions.")

    def _bars(self, estimates: Sequence[tuple[str, Estimate]], axis: drawings.Axis) -> list[str]:
        """A column of a table, with its heading first."""
        bars = [drawings.interval_bar(estimate, axis, self._classes[method]) for method, estimate in estimates]
        return [drawings.bar_ticks(axis), *bars]

    def _table(self, kind: str, table: tables.Table, methods: int, bars: Sequence[str] = ()) -> str:
        """The first `methods` columns name methods, and `bars` come after them."""
        lines = []
        for number, row in enumerate([table.columns, *table.rows]):
            tag, cells = "td" if number else "th", []
            for place, text in enumerate(row):
                content = self._method(text) if number and place < methods else escape(text)
                start = f'{tag} class="text"' if place in table.text_columns else tag
                cells.append(f"<{start}>{content}</{tag}>")
            if bars:
                cells.insert(methods, f'<{tag} class="drawn">{bars[number]}</{tag}>')
            lines.append(f"<tr>{''.join(cells)}</tr>")
        head, body = lines[0], "\n".join(lines[1:])
        return f'<div class="scroll"><table class="{kind}"><thead>{head}</thead><tbody>\n{body}</tbody></table></div>'

    def _method(self, method: str) -> str:
        key = f'<svg class="key {self._classes[method]}" aria-hidden="true"><path d="M0 5h24"/></svg>'
        return f'<span class="name">{key}{escape(method)}</span>'


def _matrix_cell(pair: Pair | None) -> str:
    if pair is None:
        return "<td></td>"
    value, interval = tables.estimate_cells(pair.probability)
    kind = f' class="{pair.verdict}"' if pair.verdict in (BETTER, WORSE) else ""
    hint = f"{pair.verdict}, on {count(pair.envs, 'env')}"
    return f'<td{kind} title="{hint}">{value}<small>{interval.replace(" to ", MISSING)}</small></td>'


def _run(run: Result, versions: str) -> str:
    facts = " ".join(filter(None, [f"{run.env}: {tables.run_figures(run)}.", tables.status(run), versions]))
    command = f"<code>{escape(run.command)}</code>" if run.command else ""
    return f'<div class="run"><b>{escape(run.name)}</b>{_paragraph(facts)}{command}</div>'


def _with_whole_flags(text: str) -> str:
    """A browser would break the line after a flag's dashes."""
    return re.sub(r"--[a-z_=]{1,20}", r"<kbd>\g<0></kbd>", escape(text))


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"
