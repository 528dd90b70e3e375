"""One loop for every network, and what feeds it."""
