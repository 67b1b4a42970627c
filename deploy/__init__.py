"""Scripts that start a team's deployment. They are not installed with teamlore."""
