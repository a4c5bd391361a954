"""Searches: for faults that break an agent, and for wrong agents that a scenario lets pass."""
