"""Advantage actor-critic. Its `utils` holds helpers that other algorithms and scripts share."""

__all__: list[str] = []
