"""Read the data of other memory systems, for `teamlore import`."""
