"""The web console. Its pages call the same operations as any client, with the visitor's token."""
