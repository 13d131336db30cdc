"""A page that runs the commands, for people who do not write code. It holds no statistics of its own."""
