"""The role that plays worlds and streams scored chunks."""
