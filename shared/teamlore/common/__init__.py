"""Pure helpers that the client and the server share. None needs a database or a gateway."""
