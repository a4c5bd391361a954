"""Chat models: the scripted one, real ones, and the port that every call goes through."""
