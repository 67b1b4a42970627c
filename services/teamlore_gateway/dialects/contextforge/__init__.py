"""Operations for ContextForge's clients, with ContextForge's arguments and results."""
