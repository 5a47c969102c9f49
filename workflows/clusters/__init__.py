"""Where tasks run: threads, local processes, a Dask scheduler or SLURM."""
