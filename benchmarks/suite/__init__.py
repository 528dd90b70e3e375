"""`make bench`: every command through every interface, beside its peers and its ceiling."""
