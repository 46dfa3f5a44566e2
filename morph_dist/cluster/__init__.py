"""Wires the roles together, on Ray or in one process."""
