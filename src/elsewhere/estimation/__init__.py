"""Performance at other sites, from their summaries.

To read it, start at `estimate.py`, which calls the steps in order:

sites, targets     the summaries, checked against the internal columns
event_tables       for a censored outcome, what a published table that is split by event still says
sampled_rows       for a very large cohort, the weighted sample that is tried first
term_matrix        the internal rows, worked out on the summaries' terms
internal_model     one model on those rows: its calibration, its copy, and the features that it depends on
weighing           the loop over sites and models: overlap, slips, designs, base_weights, regression and methods/
stand_ins          points for predictions beyond the internal ones, in a second attempt on the score alone
site_estimate      metrics on the weighted rows, with checks, doubts, intervals, extrapolation and censoring
result             the tables, with result_base, which holds the estimates and finds their weights again

The tables that are made on demand have these parts:

comparison           differences between models, and their ranking
result_explanations  why an estimate is what it is, from explanation and attribution
result_planning      recalibration, choices and sample size, from site_evidence
result_advice        the grounds for the advice at each site
"""
