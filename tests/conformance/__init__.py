"""Runners for test suites that others wrote. docs/conformance.md says how to use them."""
