"""The report as one HTML page, which has no script and loads nothing."""

import re

import jinja2

from baselines._report import drawings, tables, words
from baselines._report.notes import notes_on
from baselines._report.results import WINDOW
from baselines._report.study import BETTER, HIGHER, LOWER, WORSE, Study

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("baselines._report"),
    autoescape=True,
    # Macros give markup, which is a subclass. Plain text may be a user's, with characters that no file can hold.
    finalize=lambda value: words.one_line(value) if type(value) is str else value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_FLAG = re.compile(r"(--[a-z_=]{1,20})")


def as_html(study: Study) -> str:
    ends = [end for row in study.overall for end in (row.iqm.value, *(row.iqm.interval or ()))]
    ends += [0, 1] if study.is_scaled else []
    return _TEMPLATES.get_template("page.html").render(
        study=study,
        notes=[(heading, _FLAG.split(text)) for heading, text in notes_on(study)],
        classes={method: f"m{number}" for number, method in enumerate(study.methods)},
        score_axis=drawings.axis_over(min(ends), max(ends), 3),
        probability_axis=drawings.axis_over(0, 1, 2),
        pairs={(way.method, way.other): way for pair in study.pairs for way in (pair, pair.turned())},
        clear_verdicts=(BETTER, WORSE) if study.metric.better else (HIGHER, LOWER),
        window=WINDOW,
        charts=drawings.charts,
        tables=tables,
        words=words,
    )
