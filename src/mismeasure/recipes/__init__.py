"""Common jobs, as builders of ordinary models. No inference of their own."""
