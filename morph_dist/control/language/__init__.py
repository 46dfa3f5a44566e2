"""Names, instructions and testimony."""
