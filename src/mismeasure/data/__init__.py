"""Files and frames to columns and count tables. The only place that reads data."""
