"""Array in, array out."""
