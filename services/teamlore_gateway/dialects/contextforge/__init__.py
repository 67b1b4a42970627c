"""The operations that exist for ContextForge's clients, in its shapes."""
