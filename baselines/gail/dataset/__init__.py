"""Demonstrations in the form that OpenAI Baselines' GAIL takes."""

__all__: list[str] = []
