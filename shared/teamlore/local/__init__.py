"""What runs on a person's machine: the connection to a gateway, the login, and git."""
