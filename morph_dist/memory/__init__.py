"""The role that is the one writer of identities."""
