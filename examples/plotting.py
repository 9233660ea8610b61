"""Draw runs with plot_util, where `baselines plot` isn't enough: python examples/plotting.py DIR

Folders that differ only in a final -<seed>, as those of a sweep do, are averaged. It needs no TensorFlow.
"""

import sys
from pathlib import Path

from baselines.common import plot_util

results = plot_util.load_results(sys.argv[1])
figure, axes = plot_util.plot_results(
    results,
    xy_fn=lambda run: (run.monitor.l.cumsum(), plot_util.smooth(run.monitor.r, radius=20)),
    split_fn=lambda run: Path(run.dirname).parent.name,
    group_fn=lambda run: Path(run.dirname).name.rpartition("-")[0],
    average_group=True,
    shaded_std=False,
    xlabel="Steps",
    ylabel="Return",
)
figure.savefig("curves.png")
print(f"Drew {len(results)} runs in curves.png")
