"""`jsloop learn`: reading lessons, running them, and asking what they print."""
