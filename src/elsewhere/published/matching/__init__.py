"""Ties the rows of a published table or an export to the columns of the internal data."""

from elsewhere.published.matching.matched_summary import match as match
