"""Top-k search by inner product. `cells` needs torch and `search` needs FAISS; neither imports the other."""
