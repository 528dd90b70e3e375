"""Classifiers stored as plain arrays, and how they are tested."""
