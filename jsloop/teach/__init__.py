"""Teaching: recording a run, explaining it, and the lessons built on that."""
