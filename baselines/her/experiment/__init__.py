"""HER's default parameters, and a source of demonstrations."""

__all__: list[str] = []
