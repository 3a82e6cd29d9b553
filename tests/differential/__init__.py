"""Generated programs, run on jsloop and on the real engines. docs/proof.md has the method."""
