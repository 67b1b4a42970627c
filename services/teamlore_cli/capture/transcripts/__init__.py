"""Read any agent's transcript as turns. The readers themselves are in `teamlore_cli.agents`."""
