"""The set-up for GPUs, on made-up ones."""

import json

import pytest

from tests.support import quickly, run_python


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    run_python(*quickly("tests.tensor.devices"), cwd=folder)
    return json.loads((folder / "found.json").read_text())


def test_a_gpu_gets_full_float32_and_determinism_and_unseeded_ops_still_draw(found):
    assert found["default"].items() >= {"tf32": False, "deterministic": True, "gpus": [0, 1]}.items()
    assert found["draws"][0] != found["draws"][1]


def test_nothing_is_set_where_no_gpu_is_visible(found):
    assert found["no gpu"] == {"tf32": True, "deterministic": False, "gpus": [], "seed": None}


def test_the_users_variables_seed_and_choice_of_gpus_hold(found):
    assert found["refused"] == {"tf32": True, "deterministic": False, "gpus": [0], "seed": None}
    assert found["rank"] == {"tf32": False, "deterministic": True, "gpus": [3], "seed": 7}


def test_an_export_is_checked_on_the_cpu_wherever_the_model_is(found):
    assert found["export"] == {"weights": "CPU:1", "check": ["CPU:0"]}
