"""Finding what blocks a loop, slicing that work, and comparing the ways to run it."""
