#!/bin/bash
# A starting point that has NOT been run on a cluster. Submit it with: sbatch examples/mpi_training.slurm
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --time=01:00:00
# Two minutes before the limit the ranks get SIGUSR1, and write a checkpoint. Submit the job again to resume.
#SBATCH --signal=USR1@120

# Load your cluster's MPI here, and build mpi4py against it: see docs/guides/mpi.md.
source .venv/bin/activate
srun --mpi=pmix python examples/mpi_training.py 10000000
