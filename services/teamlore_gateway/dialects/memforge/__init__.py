"""MemForge's API. An agent id is a repo key."""
