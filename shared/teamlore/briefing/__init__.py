"""The short, cited text that an agent resumes from."""
