"""A module for each suite, whose `rows()` gives `harness.Row`s."""
