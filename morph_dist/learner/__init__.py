"""The role that trains the world model, critics and policies."""
