"""Measuring lists against held-out edges, and the simple methods that a model must beat."""
