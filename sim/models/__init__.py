"""Chat models: the scripted one, real ones, and the tap that records every call."""
