"""Celery workers that run the jobs of the ledger."""
