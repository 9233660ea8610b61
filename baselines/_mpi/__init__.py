"""Finding the MPI launcher, and collectives that also work without one."""
