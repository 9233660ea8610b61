from tests.contract.conftest import short_runs  # noqa: F401
from tests.shortcuts import without_workers  # noqa: F401
