"""Other systems' arguments and results, over the one store."""
