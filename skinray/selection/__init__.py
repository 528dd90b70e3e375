"""Feature selection by slime mould search."""
