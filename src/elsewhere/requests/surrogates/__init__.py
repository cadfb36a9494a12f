"""Scores in plain arithmetic that copy a model's log odds."""
