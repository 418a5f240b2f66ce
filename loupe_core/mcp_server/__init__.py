"""Loupe's reports as read-only tools for an assistant, over the Model Context Protocol."""
