"""What the runner and the harness share: the job, the journal, and the masking of secrets."""
