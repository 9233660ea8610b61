"""The presets, which are IPPO's."""

from baselines.ippo.defaults import ENV_PRESETS, SEARCH_SPACE, other, other_images, with_self_play  # noqa: F401

__all__ = ["other", "other_images", "with_self_play"]
