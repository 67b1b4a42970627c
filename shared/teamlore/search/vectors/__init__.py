"""Qdrant, which is derived from SQL and can always be rebuilt."""
