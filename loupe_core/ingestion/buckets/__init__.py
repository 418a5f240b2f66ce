"""Buckets as sources. An object's path is its address, such as `s3://bucket/key`."""
