"""Scripted demonstrators."""

__all__: list[str] = []
