"""A run, an exploration or a comparison as one HTML file, which needs no server and no network."""
