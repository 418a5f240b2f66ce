"""Find the bytes that are new, and take them through importers and assembly into the store."""
