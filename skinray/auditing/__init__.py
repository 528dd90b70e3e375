"""What is wrong with a data set: copies, and labels in doubt."""
