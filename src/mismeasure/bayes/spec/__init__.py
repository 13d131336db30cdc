"""Parse: a model's text as a typed `ModelSpec`. Nothing here sees a row of data, and nothing later sees syntax."""
