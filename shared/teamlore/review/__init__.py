"""Proposals that wait for review."""
