"""A run: many episodes, their folder, and their statistics."""
