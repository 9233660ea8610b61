import importlib
import pydoc
import re
from pathlib import Path

import pytest

GONE = {
    "baselines.common.tf_util": "get_session make_session single_threaded_session in_session initialize function "
    "get_placeholder get_placeholder_cached flatgrad switch conv2d save_state load_state",
    "baselines.common.input": "observation_placeholder observation_input encode_observation",
    "baselines.a2c.utils": "conv fc lstm lnlstm find_trainable_variables",
}


@pytest.fixture(params=GONE)
def module(request):
    return importlib.import_module(request.param)


def run_import(module, names):
    namespace = {}
    exec(f"from {module.__name__} import {names}", namespace)  # noqa: S102
    return set(namespace) - {"__builtins__"}


def test_both_forms_say_what_replaces_a_name(module):
    for name in GONE[module.__name__].split():
        message = f"{module.__name__}.{name} is gone.*{re.escape(module._GONE[name])}"
        with pytest.raises(AttributeError, match=message):
            getattr(module, name)
        with pytest.raises(ImportError, match=message):
            run_import(module, name)


def test_probing_star_imports_and_help_still_work(module):
    assert not any(hasattr(module, name) for name in ("__wrapped__", "__path__", "misspelt", *module._GONE))
    assert run_import(module, "*") == set(module.__all__)
    assert module.__doc__[:40] in pydoc.render_doc(module)
    with pytest.raises(ImportError, match="cannot import name 'misspelt'"):
        run_import(module, "misspelt")


def test_the_manual_has_every_name(module):
    for page, names in (("from-baselines.md", module._GONE), ("utilities.md", module.__all__)):
        manual = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
        assert [name for name in names if not re.search(rf"`{name}\b", manual)] == []
