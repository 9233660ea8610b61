"""Recording episodes, and reading the records."""

from baselines.bench.monitor import Monitor, ResultsWriter

__all__ = ["Monitor", "ResultsWriter"]
