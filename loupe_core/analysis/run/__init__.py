"""The analysis of one run: its tree, critical path, conversations and findings."""
