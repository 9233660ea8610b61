from tests.contract.conftest import short_runs  # noqa: F401
