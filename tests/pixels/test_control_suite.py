import ctypes.util

import numpy as np
import pytest

from baselines import UsageError, sac
from baselines.common.cmd_util import make_env
from baselines.kit.testing import Contract
from tests.pixels.envs import TINY
from tests.shortcuts import unoptimized_graphs

pytest.importorskip("dm_control")
pytestmark = pytest.mark.skipif(not ctypes.util.find_library("EGL"), reason="needs EGL")
FROM_PIXELS, FROM_STATES = "dm_control/cartpole-swingup-pixels-v0", "dm_control/cartpole-swingup-v0"


def test_a_step_from_pixels_is_eight_of_the_task_and_shows_the_last_three_pictures():
    pixels, states = make_env(FROM_PIXELS, None), make_env(FROM_STATES, None)
    seen, _ = [pixels.reset(seed=3)[0]], states.reset(seed=3)
    for _ in range(3):
        obs, reward, *_ = pixels.step(np.ones(1))
        assert reward == pytest.approx(sum(states.step(np.ones(1))[1] for _ in range(8)))
        np.testing.assert_array_equal(obs[..., :6], seen[-1][..., 3:])
        assert (obs[..., 6:] != obs[..., 3:6]).any()
        seen.append(obs)
    assert obs.shape == (84, 84, 9) and obs.dtype == np.uint8


def test_a_bad_size_is_refused():
    with pytest.raises(UsageError, match="size"):
        make_env(FROM_PIXELS, None, env_kwargs={"size": 0})


@unoptimized_graphs()
def test_sac_gets_its_preset_for_images_and_resumes_within_an_episode(tmp_path):
    keywords = {"env": FROM_PIXELS, "env_kwargs": {"size": 24}, "learning_starts": 4, "batch_size": 2, "num_critics": 1}
    contract = Contract(sac.learn, tmp_path, 12, **keywords | TINY)
    contract.check_resuming()
    assert contract.model.agent.encoder.layers
