"""The stdio and HTTP transports, on which a fault really happens to the bytes."""
