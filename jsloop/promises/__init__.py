"""Promises with ECMAScript's tick counts, and async functions that start at once."""
