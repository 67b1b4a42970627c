"""Context Continuity's operations: context commits and branches, and hash chain checks."""
