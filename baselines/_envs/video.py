"""Writing pictures to an mp4 file."""

import contextlib
import subprocess
import weakref
from pathlib import Path
from typing import Any, Self

import numpy as np

from baselines._arguments import PathLike
from baselines._envs.drawing import HOW_TO_DRAW
from baselines._errors import UsageError, import_extra

_DEFAULT_FPS = 30


def find_ffmpeg() -> str:
    return import_extra("imageio_ffmpeg", "video", "Recording a video").get_ffmpeg_exe()


class VideoWriter:
    """Encodes uint8 RGB pictures of one size as H.264. The file appears with the first, and is whole after `close`."""

    def __init__(self, path: PathLike, fps: float | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self.frames = 0
        self._fps = fps or _DEFAULT_FPS
        self._ffmpeg = find_ffmpeg()
        self._encoder: Any = None

    def write(self, picture: Any) -> None:
        picture = np.asarray(picture)
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] not in (1, 3, 4):
            raise UsageError(
                f"A video needs uint8 pictures of shape (height, width, 3), not {picture.dtype} of shape "
                f"{picture.shape}. {HOW_TO_DRAW}"
            )
        if self._encoder is None:
            self._start(picture.shape)
        if picture.shape != self._shape:
            raise UsageError(f"The picture's shape changed from {self._shape} to {picture.shape}. Keep it to one size.")
        try:
            self._encoder.stdin.write(picture.tobytes())
        except BrokenPipeError:
            self.close()  # raises with ffmpeg's own account
            raise
        self.frames += 1

    def close(self) -> None:
        if self._encoder is not None and (complaint := self._finish()):
            raise OSError(f"ffmpeg could not write {self.path}: {complaint}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self, shape: tuple[int, ...]) -> None:
        self._shape = height, width, channels = shape
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        pixels = {1: "gray", 3: "rgb24", 4: "rgba"}[channels]
        source = f"-f rawvideo -pix_fmt {pixels} -s {width}x{height} -r {float(self._fps)} -i -"
        # Players expect yuv420p, which needs an even width and height.
        target = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -c:v libx264 -preset veryfast -pix_fmt yuv420p -f mp4"
        self._encoder = subprocess.Popen(
            [self._ffmpeg, "-y", "-loglevel", "error", *source.split(), *target.split(), f"file:{self.path}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # out of Ctrl-C's reach: it finishes the file when its input ends
        )
        self._finish = weakref.finalize(self, _finish, self._encoder)


def _finish(encoder: Any) -> str | None:
    """Wait for the encoder, and return what went wrong, if anything."""
    with contextlib.suppress(BrokenPipeError):
        encoder.stdin.close()
    with encoder.stderr:
        complaint = encoder.stderr.read().decode(errors="replace").strip()
    return (complaint or f"exit code {encoder.returncode}") if encoder.wait() else None
