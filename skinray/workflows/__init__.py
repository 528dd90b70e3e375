"""One module a command: the steps of that job, top to bottom."""
