from tests.shortcuts import short_runs, without_workers  # noqa: F401
