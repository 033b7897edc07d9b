"""From a model's stored lists to a live run: the catalogue and rules, the gates, the commit and what follows it."""
