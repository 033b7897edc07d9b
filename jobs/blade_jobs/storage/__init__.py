"""All file access: locations, array folders, tables, and the runs under an output folder."""
