"""Shows runs and episodes to people and to other programs."""
