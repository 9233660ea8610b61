from tests.shortcuts import short_runs  # noqa: F401
