"""Starting Spark, and running array code in its tasks."""
