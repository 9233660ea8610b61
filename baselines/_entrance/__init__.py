"""How any env enters training, and what an algorithm learns about it."""
