"""Keeping a journal of what a program does, while it runs."""
