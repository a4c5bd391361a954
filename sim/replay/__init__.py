"""Plays today's agent against a recording, and keeps model replies so that none is paid for twice."""
