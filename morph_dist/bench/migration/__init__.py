"""Promotions over a stream of new objects, and the gate against planted candidates."""
