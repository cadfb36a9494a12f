"""Table 1s and OHDSI exports, and the matching of their rows to columns."""
