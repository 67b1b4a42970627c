"""The hot, warm and cold tiers: moving rows between them, recalling rows, and feedback on those."""
