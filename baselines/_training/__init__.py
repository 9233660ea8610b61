"""What every `learn()` needs besides its own maths: the chores of a run, from its set-up to its last checkpoint."""
