"""The role that stores experience and paces its use."""
