"""The pictures. Only these modules import matplotlib."""
