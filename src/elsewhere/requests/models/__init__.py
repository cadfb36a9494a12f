"""Copies a fitted model that the evaluator hands over, by reading its trees or by asking it about made rows."""
