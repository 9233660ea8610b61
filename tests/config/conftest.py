import pytest

from baselines.__main__ import main
from tests.shortcuts import short_runs  # noqa: F401


@pytest.fixture
def refusal(capsys):
    def refuse(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(args))
        assert stop.value.code == 2
        return capsys.readouterr().err

    return refuse
