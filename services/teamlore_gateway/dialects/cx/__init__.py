"""Context Matters' tools, on the one store. An entry is a memory."""
