"""`sim check`: proves that a scenario can pass, and that it fails the agents that it should."""
