"""Plays episodes: the user, the agent, its tools and its time."""
