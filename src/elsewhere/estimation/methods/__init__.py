"""The ways to find weights. Each module has one function, `weigh`, and a line in `weighing.METHODS`."""
