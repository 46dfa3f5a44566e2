"""Gymnasium environments as worlds, and the built-in tasks as Gymnasium environments."""
