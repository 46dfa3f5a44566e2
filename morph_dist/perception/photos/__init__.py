"""Identities in a user's own photographs."""
