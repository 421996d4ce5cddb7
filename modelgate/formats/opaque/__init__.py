"""Models that modelgate recognises and cannot read. They have sizes and a digest, and nothing else."""
