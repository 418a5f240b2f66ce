"""Agent Loupe."""
