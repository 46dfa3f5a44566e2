"""The `morph` command."""
