"""The record of an episode, and its file."""
