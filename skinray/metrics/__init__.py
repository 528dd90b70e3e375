"""Masks and diagnoses against the truth."""
