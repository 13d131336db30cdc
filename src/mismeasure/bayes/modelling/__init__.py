"""From a model's lines and its data to nodes and parameters."""
