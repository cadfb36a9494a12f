"""What to ask a site: the features, the designs, and the scores that stand in for models."""
