"""Turning a journal into steps, each with a sentence that says why it happened."""
