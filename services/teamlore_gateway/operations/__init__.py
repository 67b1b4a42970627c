"""teamlore's own operations. Each checks a request, calls the domain and shapes the result."""
