"""The job ledger: a job runs at least once and commits at most once."""
