"""Optimising, integrating, compiling and using every core."""
