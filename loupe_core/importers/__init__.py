"""Bytes to flat spans."""
