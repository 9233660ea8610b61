"""What every `learn()` needs besides its own maths: rollouts and the chores of a run."""
