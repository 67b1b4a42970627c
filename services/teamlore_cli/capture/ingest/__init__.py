"""The work of `teamlore ingest`: find transcripts on this machine, and upload them directly."""
