"""Tables from records, and from nothing else."""
