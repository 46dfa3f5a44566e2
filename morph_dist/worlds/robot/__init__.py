"""A robot of the user's own, from its MJCF and a few functions."""
