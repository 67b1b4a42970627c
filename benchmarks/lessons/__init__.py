"""Train the filter for lessons, and measure what teamlore learns."""
