"""Append-only turns, in hash-chained sessions."""
