"""Ranks that act or evaluate for a learner. They only do what it asks, in order, so timing changes no result."""
