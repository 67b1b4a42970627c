"""Durable, versioned facts."""
