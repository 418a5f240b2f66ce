"""One run, read closely: its tree, its critical path, its conversations, and what stands out in it."""
