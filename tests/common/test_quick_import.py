import builtins
import gc
import importlib
import sys
from pathlib import Path
from unittest import mock

import pytest

from baselines._tensor import quick_import
from tests.support import run_python


def test_in_our_command_keras_comes_without_the_large_packages_and_its_features_that_need_them_work():
    program = """
import gc, sys
from baselines._tensor.quick_import import claim_process
claim_process()
from baselines._tensor.backend import keras
import numpy as np
print([name for name in ("jax", "matplotlib", "pandas", "scipy") if name in sys.modules], gc.isenabled())
keras.visualization.plot_image_gallery(np.zeros((1, 4, 4, 3)), path="gallery.png")
"""
    assert run_python("-c", program).stdout == "[] True\n"
    assert Path("gallery.png").read_bytes().startswith(b"\x89PNG")


def test_only_the_listed_modules_get_stand_ins_and_only_for_installed_packages(monkeypatch):
    Path("large").mkdir()
    Path("large/__init__.py").write_text("def double(x): return 2 * x")
    Path("large/part.py").write_text("SIZE = 3")
    Path("listed.py").write_text("import large.part as part\nfrom large import double")
    Path("hopeful.py").write_text("import absent")
    Path("unlisted.py").write_text("import large")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(quick_import, "_SELDOM_USED", {"listed": "large", "hopeful": "absent"})
    usual_import = builtins.__import__
    with mock.patch.dict(sys.modules):
        with quick_import.postponing_seldom_used_packages():
            listed = importlib.import_module("listed")
            assert "large" not in sys.modules
            assert importlib.import_module("unlisted").large is sys.modules["large"]
            with pytest.raises(ImportError):
                importlib.import_module("hopeful")
        assert (listed.part.SIZE, listed.double(4)) == (3, 8)
    assert builtins.__import__ is usual_import


def test_the_collector_runs_again_after_a_failed_import():
    with pytest.raises(ImportError), quick_import.sparing_the_collector():
        raise ImportError
    assert gc.isenabled()
