"""The stages of a run. Each reads the files of finished stages, writes its own, and returns its notes."""
