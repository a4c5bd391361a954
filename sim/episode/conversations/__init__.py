"""Conversations that were logged elsewhere: reading them, and making scenarios of them."""
