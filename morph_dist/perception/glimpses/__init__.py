"""A small sensor that moves over a larger picture, whose edges wrap round."""
