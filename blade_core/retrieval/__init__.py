"""Top-k search by inner product. `cells` and `exact` need torch, and `search` needs FAISS alone."""
