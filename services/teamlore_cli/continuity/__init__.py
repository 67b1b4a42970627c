"""What continuity needs on this machine: files, worktrees, git hooks and the cycle."""
