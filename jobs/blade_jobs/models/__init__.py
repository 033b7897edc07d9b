"""Each embedding model as a part of the pipeline: what it asks of Spark, and how it embeds a view."""
