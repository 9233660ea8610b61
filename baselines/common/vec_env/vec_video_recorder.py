"""Record videos of a vector env."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from baselines._arguments import Count, PathLike, conform
from baselines._envs.video import VideoWriter, find_ffmpeg
from baselines._errors import UsageError
from baselines._recipe import EnvRecipe
from baselines._storage.atomic import check_writable_folder
from baselines._storage.run_folder import set_aside
from baselines._storage.state_file import State
from baselines.common.vec_env._base import Step
from baselines.common.vec_env.vec_env import VecEnv, VecEnvWrapper

__all__ = ["VecVideoRecorder"]


class VecVideoRecorder(VecEnvWrapper):
    """Writes the envs' tiled pictures to `vecenv.video.<pid>.video<step>.mp4`. Needs the `video` extra.

    Args:
        venv: Envs that were made with `render_mode="rgb_array"`.
        directory: The folder for the videos.
        record_video_trigger: Says whether a video starts after this many calls of `step`; 0 is the first reset.
            It isn't asked while a video is being recorded.
        video_length: Frames in a video, one for each step.
    """

    def __init__(
        self, venv: VecEnv, directory: PathLike, record_video_trigger: Callable[[int], bool], video_length: int = 200
    ) -> None:
        if not callable(record_video_trigger):
            raise UsageError("record_video_trigger must be a function of the step: lambda step: step % 1000 == 0.")
        self.video_length = conform("video_length", video_length, Count)
        check_writable_folder(directory, "the videos")
        find_ffmpeg()
        super().__init__(venv)
        self.directory = os.path.abspath(os.path.expanduser(directory))
        self.record_video_trigger = record_video_trigger
        self.step_id = 0
        self._was_reset = False
        self._video: VideoWriter | None = None

    @property
    def recording(self) -> bool:
        return self._video is not None

    def reset(self, seed: int | None = None) -> Any:
        obs = super().reset(seed)
        if not self._was_reset and self.step_id == 0:
            self._record()
            if not self.recording:
                self._picture()  # an env that can't draw should say so now, not hours into a run
            self._was_reset = True
        return obs

    def step_wait(self) -> Step:
        step = self.venv.step_wait()
        self.step_id += 1
        self._record()
        return step

    def get_state(self) -> State:
        return {"step": self.step_id}

    def set_state(self, state: State) -> None:
        self.step_id = state["step"]

    def close_extras(self) -> None:
        self._finish_video()

    def _record(self) -> None:
        if self._video is None:
            if not self.record_video_trigger(self.step_id):
                return
            path = Path(self.directory, f"vecenv.video.{os.getpid()}.video{self.step_id:06d}.mp4")
            if path.exists():
                set_aside(path.parent, [path])
            self._video = VideoWriter(path, self._frames_per_second())
        self._video.write(self._picture())
        if self._video.frames >= self.video_length:
            self._finish_video()

    def _finish_video(self) -> None:
        video, self._video = self._video, None
        if video is not None:
            video.close()

    def _picture(self) -> Any:
        try:
            return self.venv.render("rgb_array")
        except NotImplementedError as error:
            raise UsageError(f"{error} To record videos, give it a get_images method.") from error

    def _frames_per_second(self) -> float | None:
        try:
            return self.venv.get_attr("metadata", 0)[0].get("render_fps")
        except NotImplementedError:
            return None

    def _recipe(self) -> EnvRecipe | None:
        return self.venv._recipe()
