"""Demonstrations: recording them, reading them from any known layout, and fitting them to an env."""
