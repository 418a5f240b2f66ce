"""The OTLP/HTTP receiver. `route` appends requests to files in the store's `inbox`, which a normal ingest reads."""
