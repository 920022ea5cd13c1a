"""Spaces, the search loop and the plugin host."""
