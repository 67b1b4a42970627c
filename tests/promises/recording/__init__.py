"""The parts of `record.py`. They run only when a release is recorded."""
