"""Every command's arguments, stated once for flags, config files and Python calls."""
