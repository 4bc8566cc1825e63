"""Evidence of what leaks: test vectors, view comparison, attacks and the report."""
