"""Sources, decoding, labels and the run folder."""
