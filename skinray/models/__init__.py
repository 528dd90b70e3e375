"""Model folders, and the three steps that score a photo."""
