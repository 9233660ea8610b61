"""Getting an env's picture, with or without a screen, and showing one."""

import ctypes.util
import functools
import importlib
import os
import sys
from typing import Any

import gymnasium
import numpy as np

from baselines._errors import UsageError, import_extra, install_hint

HOW_TO_DRAW = "Make the env with render_mode='rgb_array', and let its render() return the picture."
_GET_EGL = "On Debian or Ubuntu, run apt-get install libegl1 libgl1-mesa-dri."


def draw(env: Any) -> Any:
    """`env.render()`, which for MuJoCo works without a screen. An env that can't draw gets a clear error."""
    inner = env.unwrapped
    is_mujoco = hasattr(inner, "mujoco_renderer")
    if is_mujoco and env.render_mode is not None:
        _choose_mujoco_backend()
    try:
        # Gymnasium's own envs only warn, or fail an assertion, when they are drawn without a mode.
        picture = None if env.render_mode is None and env.metadata.get("render_modes") else env.render()
    except NotImplementedError:
        picture = None
    except gymnasium.error.DependencyNotInstalled as error:
        raise UsageError(f"Drawing this env needs a package that is missing. {install_hint('video')}") from error
    if picture is None and env.render_mode != "human":
        raise UsageError(f"The env {getattr(inner.spec, 'id', type(inner).__name__)} gives no picture. {HOW_TO_DRAW}")
    return picture


def _has_display() -> bool:
    return sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


def has_window_system() -> bool:
    return _has_display() or bool(os.environ.get("SDL_VIDEODRIVER"))


@functools.cache
def _choose_mujoco_backend() -> None:
    """Left alone, Gymnasium picks GLFW, which needs a screen."""
    if "MUJOCO_GL" in os.environ or _has_display():
        return
    backend = _screenless_backend()
    if backend is None:
        raise UsageError(f"Without a screen, MuJoCo draws through EGL or OSMesa, and neither is installed. {_GET_EGL}")
    os.environ["MUJOCO_GL"] = backend


def _screenless_backend() -> str | None:
    return next((library.lower() for library in ("EGL", "OSMesa") if ctypes.util.find_library(library)), None)


def choose_dm_control_backend() -> None:
    """dm_control settles on a backend when it is imported. Without a screen it would warn, and take GLFW anyway."""
    if "MUJOCO_GL" in os.environ or _has_display() or "dm_control.mujoco" in sys.modules:
        return
    os.environ["MUJOCO_GL"] = _screenless_backend() or "off"
    try:
        importlib.import_module("dm_control.mujoco")
    except Exception:  # a library without a driver fails in many ways, and training needs no picture
        os.environ["MUJOCO_GL"] = "off"
        import_extra("dm_control.mujoco", "dm-control", "The Control Suite")
    finally:
        if os.environ["MUJOCO_GL"] == "off":
            del os.environ["MUJOCO_GL"]


def draw_physics(physics: Any, options: dict[str, Any]) -> np.ndarray:
    """The picture of a dm_control env, by default from its first camera, which follows the body."""
    try:
        physics.contexts  # noqa: B018 (reading it starts OpenGL)
    except Exception as error:
        raise UsageError(
            f"dm_control can't draw here ({error}). Without a screen, it needs EGL, and MUJOCO_GL=egl if you import "
            f"it yourself. {_GET_EGL}"
        ) from error
    return np.ascontiguousarray(physics.render(**{"camera_id": 0 if physics.model.ncam else -1, **options}))


class Window:
    """Shows RGB pictures, one after another."""

    def __init__(self) -> None:
        if not has_window_system():
            raise UsageError("There is no display to draw on. Use render('rgb_array') or VecVideoRecorder.")
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        self._pygame = import_extra("pygame", "video", "Showing a window")

    def show(self, picture: np.ndarray) -> None:
        display = self._pygame.display
        surface = self._pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        screen = display.get_surface()
        if screen is None or screen.get_size() != surface.get_size():
            screen = display.set_mode(surface.get_size())
        screen.blit(surface, (0, 0))
        self._pygame.event.pump()
        display.flip()

    def close(self) -> None:
        self._pygame.display.quit()
