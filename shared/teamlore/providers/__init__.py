"""Models that teamlore calls."""
