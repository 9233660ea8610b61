import os
import pickle

import numpy as np
from gymnasium import spaces

from baselines.common.vec_env import CloudpickleWrapper
from baselines.common.vec_env.util import copy_obs_dict, dict_to_obs, obs_space_info, obs_to_dict
from baselines.common.vec_env.vec_env import clear_mpi_env_vars


def test_space_info():
    box = spaces.Box(0, 1, (2, 3))
    assert obs_space_info(box) == ([None], {None: (2, 3)}, {None: np.float32})
    assert obs_space_info(spaces.Tuple([box])) == ([0], {0: (2, 3)}, {0: np.float32})
    nested = spaces.Dict(a=box, b=spaces.Dict(c=spaces.Discrete(2)))
    assert obs_space_info(nested) == (
        ["a", "b"],
        {"a": (2, 3), "b": {"c": ()}},
        {"a": np.float32, "b": {"c": np.int64}},
    )


def test_observations_become_dicts_and_come_back():
    array = np.arange(3)
    assert obs_to_dict(array)[None] is array
    for obs in (array, {"a": array}):
        assert dict_to_obs(obs_to_dict(obs)) is obs


def test_a_copy_shares_nothing():
    array = np.zeros(1)
    copied = copy_obs_dict({"a": array, "b": {"c": (array,)}})
    array += 1
    assert copied == {"a": 0, "b": {"c": (0,)}}


def test_a_wrapped_lambda_survives_pickle():
    assert pickle.loads(pickle.dumps(CloudpickleWrapper(lambda x: x + 1))).x(1) == 2  # noqa: S301


def test_mpi_variables_are_hidden_and_restored(monkeypatch):
    names = {"OMPI_A", "PMI_B", "PMIX_C", "OMP_D"}
    for name in names:
        monkeypatch.setenv(name, "1")
    with clear_mpi_env_vars():
        assert names & set(os.environ) == {"OMP_D"}
    assert names <= set(os.environ)
