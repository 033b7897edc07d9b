"""From a model's candidates to the lists that a shop can show: stock, variants, rules, and filling up."""
