"""The work of `ingest --git`: read a checkout's commits and instruction files, and upload them."""
