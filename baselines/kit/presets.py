"""What the algorithms' presets share."""

from typing import Any


def normalized_unless_known(**by_family: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """`ENV_PRESETS` for an algorithm whose settings suit the units of the families that it was tuned on."""
    known: dict[str, dict[str, Any]] = {family: {} for family in ("classic_control", "mujoco", "atari", "retro")}
    return known | by_family | {"other": {**by_family.get("other", {}), "normalize": True}}
