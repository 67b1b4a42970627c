"""Tests that run the coding agents' own programs against a scripted model. See `make agents`."""
