"""What a new folder of notes holds in the tests."""

PITFALLS = (
    "# Pitfalls\r\n\r\n## Auth\r\n<!-- @id: auth-pitfalls -->\r\n\r\n- Old.\r\n\r\n"
    "## Last\r\nNo newline"
)
