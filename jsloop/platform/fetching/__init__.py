"""The parts of `fetch`: headers, requests, the connection pool, responses and their bodies."""
