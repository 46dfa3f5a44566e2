"""What a small moving sensor can learn of a hidden shape."""
