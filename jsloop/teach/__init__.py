"""Teaching: `trace` records and explains a run, and `course` has the lessons built on that."""
