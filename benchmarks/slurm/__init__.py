"""Time `test --on slurm` beside `--on local` and ReFrame."""
