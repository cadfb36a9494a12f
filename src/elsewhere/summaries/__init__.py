"""The protocol between an evaluator and a site: terms, requests, summaries and disclosure control."""
