import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

from baselines import UsageError
from baselines._envs.video import VideoWriter
from baselines.common.vec_env import DummyVecEnv
from baselines.common.vec_env.vec_video_recorder import VecVideoRecorder
from tests.common.vec_env.envs import Counter, Scripted

imageio_ffmpeg = pytest.importorskip("imageio_ffmpeg")


def decode(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    about = next(reader)
    return np.array([np.frombuffer(frame, np.uint8).reshape(*about["size"][::-1], 3) for frame in reader]), about


def counters():
    return DummyVecEnv([lambda: Counter(render_mode="rgb_array")])


def record(venv, folder, steps, trigger=lambda step: step == 0, length=200):
    with VecVideoRecorder(venv, folder, trigger, length) as recorder:
        for step in range(steps):
            if step % 7 == 0:
                recorder.reset()
                recorder.reset()
            recorder.step([0] * venv.num_envs)
    return sorted(folder.glob("*.mp4"))


def test_videos_follow_the_trigger_and_not_the_resets(tmp_path):
    files = record(counters(), tmp_path / "a 'b' $c", 250, lambda step: step % 100 == 0, 20)
    assert [file.name for file in files] == [f"vecenv.video.{os.getpid()}.video{n:06d}.mp4" for n in (0, 100, 200)]
    for file, start in zip(files, (0, 100, 200), strict=True):
        frames, about = decode(file)
        assert (len(frames), about["fps"]) == (20, 10)
        np.testing.assert_allclose(frames[:, 4, 4, 0], range(start, start + 20), atol=5)


def test_close_finishes_a_video_and_an_earlier_one_is_kept(tmp_path):
    for steps in (2, 4):
        record(counters(), tmp_path, steps)
    assert sorted(len(decode(file)[0]) for file in tmp_path.rglob("*.mp4")) == [3, 5]


def test_gymnasiums_pictures_are_tiled(tmp_path):
    pytest.importorskip("pygame")
    venv = DummyVecEnv([lambda: gymnasium.make("CartPole-v1", render_mode="rgb_array")] * 2)
    frames, _ = decode(*record(venv, tmp_path, 3))
    assert frames.shape == (4, 800, 600, 3)
    assert frames[0].min() < 50 and np.median(frames[0]) > 240


@pytest.mark.parametrize(
    "make", [lambda: gymnasium.make("CartPole-v1"), lambda: Scripted(gymnasium.spaces.Discrete(2), [0, 1])]
)
@pytest.mark.parametrize("first_step", [0, 10**6])
def test_an_env_that_cannot_draw_is_refused_at_the_first_reset(tmp_path, make, first_step):
    with pytest.raises(UsageError, match="render_mode='rgb_array'"):
        record(DummyVecEnv([make]), tmp_path, 1, lambda step: step == first_step)
    assert not list(tmp_path.rglob("*.mp4"))


def test_bad_options_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="function of the step"):
        VecVideoRecorder(counters(), tmp_path, 100)
    with pytest.raises(UsageError, match="video_length"):
        VecVideoRecorder(counters(), tmp_path, bool, 0)
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(UsageError, match=r"\[video\]"):
        VecVideoRecorder(counters(), tmp_path, bool)


def test_the_writer_refuses_pictures_that_would_scramble_the_video(tmp_path):
    with VideoWriter(tmp_path / "-clip") as video:
        video.write(np.zeros((16, 16, 3), np.uint8))
        with pytest.raises(UsageError, match="shape changed"):
            video.write(np.zeros((16, 32, 3), np.uint8))
        with pytest.raises(UsageError, match="uint8"):
            video.write(np.zeros((16, 16, 3)))
    assert len(decode(video.path)[0]) == 1


def test_mujoco_is_recorded_without_a_screen(tmp_path):
    pytest.importorskip("mujoco")
    source = """
import numpy as np
from baselines.common.cmd_util import make_vec_env
from baselines.common.vec_env import VecVideoRecorder
options = {"render_mode": "rgb_array", "width": 64, "height": 64}
venv = make_vec_env("InvertedPendulum-v5", None, 2, 0, env_kwargs=options, force_dummy=True)
with VecVideoRecorder(venv, ".", lambda step: step == 0) as venv:
    venv.reset()
    venv.step(np.zeros((2, 1)))
"""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment["OPENAI_LOGDIR"] = str(tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", source], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
    )
    if "neither is installed" in result.stderr:
        pytest.skip("needs EGL or OSMesa")
    assert (result.returncode, result.stderr) == (0, "")
    frames, _ = decode(*tmp_path.glob("*.mp4"))
    assert frames.shape == (2, 128, 64, 3)
    top, bottom = frames[1, :64].astype(float), frames[1, 64:].astype(float)
    assert top.std() > 10 and np.abs(top - bottom).mean() < 10  # two poles in nearly the same pose
