"""Finding what blocks a loop, and comparing the ways to run that work."""
