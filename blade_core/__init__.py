"""The maths of BLADE: arrays in, arrays out. Nothing here imports Spark or reads a settings file."""
