"""OTLP/HTTP in: `route` appends requests to files in the store's `inbox`, which the ordinary ingest reads."""
