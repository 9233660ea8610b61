"""A progress bar for notebooks: one output that the kernel replaces, which needs no widgets."""

import contextlib
import html
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta

_SECONDS_BETWEEN_DRAWINGS = 1
_DRAWINGS_FOR_SPEED = 30


def is_notebook() -> bool:
    """Whether this is a kernel, as of Jupyter, Colab or VS Code. Spyder's console can't replace an output."""
    shell = sys.modules["IPython"].get_ipython() if sys.modules.get("IPython") else None
    return getattr(shell, "kernel", None) is not None and type(shell).__name__ != "SpyderShell"


@contextlib.contextmanager
def notebook_bar(title: str, done: int, total: int | None) -> Iterator[Callable[[int, float], None]]:
    from IPython.display import DisplayHandle

    handle, steps, mean_return = DisplayHandle(), done, math.nan
    start = time.monotonic()
    drawings = deque([(start, done)], _DRAWINGS_FOR_SPEED)

    def picture(is_over: bool = False) -> dict[str, str]:
        now = time.monotonic()
        since, steps_then = (start, done) if is_over else drawings[0]
        speed = (steps - steps_then) / max(now - since, 1e-9)
        parts = [f"{steps:,}" + ("" if total is None else f"/{total:,}")]
        parts += [] if math.isnan(mean_return) else [f"return {mean_return:.4g}"]
        parts += [f"{speed:,.0f} steps/s"] if speed else []
        if is_over:
            parts += [f"{'stopped after' if total and steps < total else 'took'} {_duration(now - start)}"]
        elif total and speed:
            parts += [f"{_duration((total - steps) / speed)} left"]
        # Without a value, browsers show a bar that moves to and fro.
        value = f' value="{steps}" max="{total}"' if total else ' value="1"' if is_over else ""
        text = " \N{MIDDLE DOT} ".join(parts)
        bar = f'<progress{value} style="width:16em;vertical-align:middle"></progress>'
        return {"text/plain": f"{title} {text}", "text/html": f"<div>{html.escape(title)} {bar} {text}</div>"}

    def show(new_steps: int, new_return: float) -> None:
        nonlocal steps, mean_return
        steps, mean_return = new_steps, new_return
        if (now := time.monotonic()) - drawings[-1][0] >= _SECONDS_BETWEEN_DRAWINGS:
            handle.update(picture(), raw=True)
            drawings.append((now, steps))

    handle.display(picture(), raw=True)
    try:
        yield show
    finally:
        handle.update(picture(is_over=True), raw=True)


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(min(seconds, 1e12)))
