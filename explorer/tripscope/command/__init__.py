"""The parts of the `tripscope` command, which docs/command.md describes."""
