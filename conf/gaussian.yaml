# Gaussian embeddings, at their defaults. docs/papers.md maps the paper to the code.
# The paper's own sizes are in the comments. They take longer.

model: gaussian

gaussian:
  dimensions: 64
  covariance: diagonal    # or spherical
  window: 2               # paper: 10
  margin: 1
  longest_mean: 1.5
  log_variance_bound: 2

node2vec:
  count: 40               # paper: 100
  length: 5               # paper: 100
  p: 0.5
  q: 0.5
