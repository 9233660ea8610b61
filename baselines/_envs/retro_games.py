"""stable-retro's games, which Gymnasium's registry doesn't list."""

import re
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from baselines._errors import UsageError, import_extra, suggest

_CONSOLES = (
    "32x|Arcade|Atari2600|GameBoy|GameGear|GbAdvance|GbColor|Genesis|N64|Nes|NintendoDs|PCEngine|Saturn|SCD|Sms|Snes"
)


def is_retro_id(env_id: str) -> bool:
    """Whether `env_id` has the form Game-Console-v0, with or without the version, and names no registered env."""
    return env_id not in gymnasium.registry and bool(re.fullmatch(rf"[\w.-]+-({_CONSOLES})(-v\d+)?", env_id))


def find_game(name: str, inttype: Any = None) -> str:
    """The game's name in stable-retro, which added a version to the names of Gym Retro."""
    data = _stable_retro(name).data
    inttype = inttype or data.Integrations.DEFAULT
    for game in (name, f"{name}-v0"):
        if data.get_file_path(game, "data.json", inttype) or _has_rom(game, inttype):
            return game
    advice = "stable_retro.data.list_games() lists them."
    raise UsageError(f"There is no Retro game {name!r}. {suggest(name, data.list_games(inttype), advice)}")


def playable_games() -> list[str]:
    data = _stable_retro("A Retro game").data
    return [game for game in data.list_games() if _has_rom(game, data.Integrations.DEFAULT)]


def make_game(name: str, options: dict[str, Any]) -> gymnasium.Env:
    """`stable_retro.make`, without a window unless one is asked for, and with its failures explained."""
    retro = _stable_retro(name)
    options = {"render_mode": None, "inttype": retro.data.Integrations.DEFAULT, **options}
    enums = {
        "use_restricted_actions": retro.Actions,
        "obs_type": retro.Observations,
        "inttype": retro.data.Integrations,
    }
    for key, enum in enums.items():
        if isinstance(options.get(key), str):  # a flag or a model file can only hold the member's name
            options[key] = _member(key, options[key], enum)
    inttype = options["inttype"]
    game = find_game(name, inttype)
    if not _has_rom(game, inttype):
        raise UsageError(
            f"The ROM of {game} is not installed. Run python -m stable_retro.import FOLDER on a folder that holds "
            "your copy, or try Airstriker-Genesis-v0, which comes with stable-retro."
        )
    state = options.get("state")
    if isinstance(state, str) and not retro.data.get_file_path(game, state.removesuffix(".state") + ".state", inttype):
        raise UsageError(f"{game} has no gamestate {state!r}. {suggest(state, retro.data.list_states(game, inttype))}")
    try:
        env = retro.make(game, **options)
    except RuntimeError as error:
        if "multiple emulator" not in str(error):
            raise
        raise UsageError(
            "stable-retro runs one emulator a process, and this process has one. Close the other env first, or "
            "give each its own process with SubprocVecEnv."
        ) from error
    env.spec = EnvSpec(game) if is_retro_id(game) else None  # Monitor records the id
    return env


def _stable_retro(purpose: str) -> ModuleType:
    return import_extra("stable_retro", "retro", purpose)


def _has_rom(game: str, inttype: Any) -> bool:
    try:
        return bool(_stable_retro(game).data.get_romfile_path(game, inttype))
    except FileNotFoundError:
        return False


def _member(key: str, name: str, enum: Any) -> Any:
    if name.upper() not in enum.__members__:
        raise UsageError(f"{key} can't be {name!r}. {suggest(name, enum.__members__)}")
    return enum[name.upper()]
