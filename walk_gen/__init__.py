"""Initial node embeddings, made from the graph alone."""
