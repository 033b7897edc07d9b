"""`blade evaluate`: splitting the input, and judging the lists against the held-out part."""
