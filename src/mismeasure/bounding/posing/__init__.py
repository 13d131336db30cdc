"""From a model's keys and its data to a checked problem."""
