"""Covariate summaries as the OHDSI tools export them."""
