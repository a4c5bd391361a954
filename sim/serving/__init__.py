"""`sim serve` and `sim proxy`: faults for a client that someone else runs, shown as they happen."""
