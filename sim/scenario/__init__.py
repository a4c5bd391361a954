"""Scenario files: what they hold, and how they are found and read."""
