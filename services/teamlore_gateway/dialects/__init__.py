"""Other memory systems' APIs, implemented on teamlore's store."""
