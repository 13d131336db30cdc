"""Learn: what a model takes from its data, such as levels, centring and default priors. A `Design` holds no rows."""
