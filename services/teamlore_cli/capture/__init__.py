"""What runs inside a checkout: hooks, their uploader, and their installation."""
