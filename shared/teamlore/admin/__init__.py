"""An operator's work that spans the other packages: diagnosis, estimates and clean-ups."""
