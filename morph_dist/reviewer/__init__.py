"""The role that decides what is released."""
