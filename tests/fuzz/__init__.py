"""What `make fuzz` runs: fuzzing of our parsers, and a check that every pattern is linear."""
