"""Send a sample of recorded calls to another model, within a limit on spend, and store every answer at once."""
