"""The public functions. Each checks its keys, runs an engine and returns a result."""
