"""The distiller that needs no model."""
