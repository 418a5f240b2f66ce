"""The names and shapes that all layers share: the span record, the stored tables, dimensions, filters and models."""
