"""Reading users' files into DataFrames with fixed column names and types."""
