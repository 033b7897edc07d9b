"""Embedding models. Each ends as a source and a target matrix whose dot product is the score."""
