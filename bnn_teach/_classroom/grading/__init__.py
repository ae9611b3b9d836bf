"""The `release`, `check` and `grade` commands. The command line is the only public part."""
