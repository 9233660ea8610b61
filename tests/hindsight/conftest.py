from tests.contract.conftest import short_runs  # noqa: F401
from tests.shortcuts import without_workers_or_syncing  # noqa: F401
