"""Hot rows, their consolidation into warm memory, and feedback on what is retrieved."""
