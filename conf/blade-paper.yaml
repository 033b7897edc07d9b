# BLADE as published, at its defaults. It needs the `paper` extra. docs/papers.md maps the paper to the code.
# Add --no-ranker for the paper's lists exactly: by embedding score alone.

model: blade-paper

paper:
  initial: walks          # Table 5: uniform, normal, xavier_uniform, xavier_normal
  neighborhood: adaptive  # Table 6: all, or fixed with fixed_size
  fixed_size: 10
  sampling: biased        # Table 7: uniform
  layer: blade            # Table 7: gat. Table 8: gcn, with fixed and uniform above
  layers: 3
  dimensions: 128
  rate: 1e-4
  epochs: 30
  patience: 3             # 30 runs every epoch

restart_walks:
  count: 5
  length: 10
  restart: 0.15
