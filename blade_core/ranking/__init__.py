"""The second stage: candidates, their features, and the networks that order them and score pairs."""
