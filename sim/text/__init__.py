"""Reads Korean and English text: figures, keywords, claims and advice. Pure functions of strings."""
