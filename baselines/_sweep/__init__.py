"""Many runs from one command: the grid, its folders, and the processes that work through it."""
