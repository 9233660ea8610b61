"""The progress bar in a real Jupyter kernel."""

import re

from jupyter_client.manager import run_kernel

from baselines._training.progress import wants_bar

CELL = """
import types
from baselines import logger
from baselines._training import notebook, progress

now, notebook.time = 0, types.SimpleNamespace(monotonic=lambda: now)
assert progress.wants_bar(None) and not progress.wants_bar(False)
for title, total in (("<a>", 1000), ("b", None), ("c", 4000)):
    with progress.progress_bar(title, 0, total) as show:
        for steps in range(1, 1001):
            now += 1 / 256
            logger.logkv("hidden", 1), logger.dumpkvs(), show(steps, 7.5)
        logger.log("A notice")
        if title == "c":
            raise KeyboardInterrupt
"""


def test_each_run_has_one_bar_that_is_replaced_once_a_second(monkeypatch, tmp_path, request):
    assert not wants_bar(None)
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.setenv("OPENAI_LOG_FORMAT", "stdout")
    messages = []
    with run_kernel() as kernel:
        for code in (CELL, "logger.logkv('shown', 1); logger.dumpkvs();"):
            kernel.execute_interactive(code, output_hook=messages.append, stop_on_error=False, timeout=120)

    def contents(*kinds):
        return [message["content"] for message in messages if message["msg_type"] in kinds]

    bars = {content["transient"]["display_id"]: [] for content in contents("display_data")}
    for content in contents("display_data", "update_display_data"):
        bars[content["transient"]["display_id"]].append(content["data"])
    whole, open_ended, stopped = bars.values()
    assert [len(bar) for bar in bars.values()] == [5, 5, 5]
    assert whole[1]["text/plain"] == "<a> 256/1,000 · return 7.5 · 256 steps/s · 0:00:03 left"
    assert re.match(r'<div>&lt;a&gt; <progress value="1000" max="1000".*took 0:00:04', whole[-1]["text/html"])
    assert ["value=" in picture["text/html"] for picture in open_ended] == [False] * 4 + [True]
    assert re.fullmatch(r"c 1,000/4,000 .* stopped after 0:00:04", stopped[-1]["text/plain"])
    printed = "".join(content["text"] for content in contents("stream"))
    assert printed.count("A notice") == 3 and "hidden" not in printed and "shown" in printed
    assert [content["ename"] for content in contents("error")] == ["KeyboardInterrupt"]
