"""From the id that a user types to a registered env and its family."""

import contextlib
import importlib
import re
import warnings
from collections.abc import Container
from typing import Any

import gymnasium
from gymnasium.envs.registration import get_env_id, parse_env_id

from baselines._envs.dm_control_suite import is_from_pixels, is_suite_id, misspelt_task, register_suite
from baselines._envs.game_ids import find_game_id, is_game_id, may_be_module, register_game
from baselines._envs.game_ids import make_game as make_pettingzoo_env
from baselines._envs.old_protocol import as_gymnasium_env
from baselines._envs.pool_ids import family_of_task, is_pool_id, register_task
from baselines._envs.retro_games import find_game, is_retro_id, make_game, playable_games
from baselines._errors import UsageError, env_kwargs_error, import_extra, install_hint, suggest

FAMILIES = ("classic_control", "toy_text", "box2d", "mujoco", "robotics", "atari", "retro", "dm_control")

_FAMILY_BY_MODULE = {
    "gymnasium.envs.classic_control": "classic_control",
    "gymnasium.envs.toy_text": "toy_text",
    "gymnasium.envs.box2d": "box2d",
    "gymnasium.envs.mujoco": "mujoco",
    "gymnasium_robotics.envs.mujoco": "mujoco",
    "gymnasium_robotics": "robotics",
    "ale_py": "atari",
    "stable_retro": "retro",
}
# Ids that only exist once an extra's package is imported: (pattern, package, extra).
_PROVIDERS = (
    (r"ALE/.*|.*(NoFrameskip|Deterministic)-v\d+", "ale_py", "atari"),
    (r"(Fetch|Hand(Reach|Manipulate)|Adroit|(Ant|Point)Maze|FrankaKitchen).*", "gymnasium_robotics", "robotics"),
)
_MUJOCO_PY_VERSIONS = range(4)


def typed_id(word: str) -> str:
    """For an id that the user has typed, and that no file gave: a module's bare name becomes `module:name`."""
    word = word.removesuffix(".py") if may_be_module(word.removesuffix(".py")) else word
    return f"{word}:{word.rpartition('.')[2]}" if word not in FAMILIES and may_be_module(word) else word


def resolve_id(env_id: str) -> str:
    """The registered id for `env_id`: imports the module of `module:Env-v0`, and replaces a retired version."""
    module, _, name = env_id.rpartition(":")
    if module:
        _import_env_module(module)
        register_game(module, name)
        if module.rpartition(".")[2] == name and not is_game_id(name) and _closest_version(name) is None:
            raise UsageError(
                f"The module {module} has no PettingZoo env: no such class, and no function parallel_env or env. For "
                f"a Gymnasium env that it registers, give {module}:MyEnv-v0."
            )
    return find_registered(name)


def find_registered(env_id: str) -> str:
    """Like `resolve_id`, but never imports a module that the id names."""
    if is_game_id(env_id):
        return find_game_id(env_id)
    if is_pool_id(env_id) and env_id not in gymnasium.registry:
        register_task(env_id)
    if env_id not in gymnasium.registry:
        for pattern, package, extra in _PROVIDERS:
            if re.fullmatch(pattern, env_id):
                import_extra(package, extra, env_id)
        if is_suite_id(env_id):
            register_suite(env_id)
        if env_id.startswith("MinAtar/") and "MinAtar/Breakout-v1" not in gymnasium.registry:
            with contextlib.suppress(ImportError):  # it relies on the plugins that Gymnasium no longer loads
                importlib.import_module("minatar.gym").register_envs()
    if found := _closest_version(env_id):
        return found
    if is_retro_id(env_id):
        return find_game(env_id)
    with contextlib.suppress(ImportError):  # nothing in an id such as Pong-v4 says that it is Atari's
        importlib.import_module("ale_py")
    # Deterministic meant 4 frames a step, which is what the Atari wrappers make of NoFrameskip.
    if found := _closest_version(re.sub(r"Deterministic(?=-v\d+$)", "NoFrameskip", env_id)):
        return found
    raise misspelt_task(env_id) or _unknown(env_id)


def family_of(env_id: str) -> str:
    """One of FAMILIES, or else the module that the id names or that defines the env."""
    registered = resolve_id(env_id)
    if is_game_id(registered):
        return "pettingzoo"
    if is_retro_id(registered):
        return "retro"
    if is_suite_id(registered):
        return "other" if is_from_pixels(registered) else "dm_control"
    if is_pool_id(registered):
        return family_of_task(registered)
    entry_point = gymnasium.registry[registered].entry_point
    module = entry_point.partition(":")[0] if isinstance(entry_point, str) else entry_point.__module__
    for prefix, family in _FAMILY_BY_MODULE.items():
        if f"{module}.".startswith(f"{prefix}."):
            return family
    return env_id.rpartition(":")[0] or module.rpartition(".")[2]


def preset_family(env_type: str, offered: Container[str]) -> str:
    """Which of an algorithm's `offered` presets serves a family. The Control Suite's tasks are MuJoCo's too."""
    closest = (env_type, "mujoco") if env_type == "dm_control" else (env_type,)
    return next((family for family in closest if family in offered), "other")


def needs_own_process(env_id: str) -> bool:
    """Whether a process can hold only one open env of this id, as with stable-retro's emulator."""
    return family_of(env_id) == "retro"


def ids_in_family(family: str) -> list[str]:
    if family == "retro":
        return playable_games()
    if family == "dm_control":
        return register_suite(f"The family {family}")
    for _, package, extra in _PROVIDERS:
        if extra == family:
            import_extra(package, extra, f"The family {family}")
    return [env_id for env_id in _usable_ids() if family_of(env_id) == family]


def make_registered(env_id: str, env_kwargs: dict[str, Any]) -> Any:
    """`gymnasium.make`, with a missing simulator or a wrong keyword explained. A PettingZoo env comes as it is."""
    if is_game_id(env_id):
        return make_pettingzoo_env(env_id, env_kwargs)
    family = family_of(env_id)
    options = {"disable_env_checker": family in FAMILIES, **env_kwargs}
    if family == "atari" and not is_pool_id(env_id):
        ale_py = import_extra("ale_py", "atari", env_id)
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or each emulator prints a banner
    try:
        if is_retro_id(env_id):
            return make_game(env_id, env_kwargs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")
            return as_gymnasium_env(gymnasium.make(env_id, **options))
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        if family not in FAMILIES:
            raise
        raise UsageError(f"{env_id} needs a simulator that is not installed. {install_hint(family)}") from error
    except UsageError:
        raise
    except (TypeError, ValueError, KeyError, OSError, RuntimeError, gymnasium.error.Error) as error:
        if family == "atari" and isinstance(error, OSError):
            raise UsageError(
                f"The ROM of {env_id} can't be read: {error}. ale-py comes with its ROMs, so unset ALE_ROMS_DIR or "
                "install ale-py again."
            ) from error
        if not env_kwargs:
            raise
        raise env_kwargs_error(env_id, env_kwargs, error) from error


def _closest_version(env_id: str) -> str | None:
    """`env_id` if it is usable, else the next version that is; the newest, if it names none."""
    if env_id in gymnasium.registry and not _is_retired(gymnasium.registry[env_id]):
        return env_id
    try:
        namespace, name, version = parse_env_id(env_id)
    except gymnasium.error.Error:
        return None
    versions = [
        spec.version
        for spec in gymnasium.registry.values()
        if (spec.namespace, spec.name) == (namespace, name) and spec.version is not None and not _is_retired(spec)
    ]
    later = [candidate for candidate in versions if version is None or candidate > version]
    if not later:
        return None
    successor = get_env_id(namespace, name, max(later) if version is None else min(later))
    if version is not None and family_of(successor) not in FAMILIES:  # only there is it known to be the same task
        raise UsageError(
            f"{env_id} is not registered, and {successor} may be another task. To use it, name it as the env."
        )
    return successor


def _usable_ids() -> list[str]:
    return [spec.id for spec in gymnasium.registry.values() if not _is_retired(spec)]


def _is_retired(spec: Any) -> bool:
    """Gymnasium keeps the mujoco-py ids registered, to a function that only raises."""
    is_stub = getattr(spec.entry_point, "__name__", "").startswith("_raise_")
    entry_point = str(spec.entry_point)
    is_old_robot = "MujocoPy" in entry_point or (".envs.mujoco." in entry_point and spec.version in _MUJOCO_PY_VERSIONS)
    return is_stub or (entry_point.startswith("gymnasium_robotics") and is_old_robot)


def _import_env_module(module: str) -> None:
    if not all(part.isidentifier() for part in module.split(".")):
        raise UsageError(f"{module!r} is not a module name. Write the env as package.module:Env-v0.")
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise UsageError(
            f"The env's module {module!r} was not found. Install it, or run from the folder that holds it."
        ) from error


def _unknown(env_id: str) -> UsageError:
    ram = re.fullmatch(r"(?:ALE/)?(\w+)-ram\w*-v\d+", env_id)
    if ram and f"ALE/{ram[1]}-v5" in gymnasium.registry:
        return UsageError(f"ale-py has no id {env_id!r}. Use ALE/{ram[1]}-v5 with env_kwargs {{'obs_type': 'ram'}}.")
    if may_be_module(env_id):
        return UsageError(f"A file never imports a module. If you trust {env_id}, give --env={env_id} too.")
    advice = "For an env of your own, name the module that registers it: my_module:MyEnv-v0."
    message = f"There is no env {env_id!r}. {suggest(env_id, _usable_ids(), advice)}"
    if re.fullmatch(r"[\w-]+-v[04]", env_id) and "ALE/Pong-v5" not in gymnasium.registry:
        message += f" If it is an Atari game, ale-py is missing. {install_hint('atari')}"
    return UsageError(message)
