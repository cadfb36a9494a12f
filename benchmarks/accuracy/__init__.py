"""Scores estimates against the truth at sites whose rows are at hand. docs/accuracy.md says how to use it.

studies    a folder of multi-site studies, read and checked
simulated  the studies that are scored when there is no folder
variants   a study with other models, or with miscoded sites
arms       the ways to ask a site and to estimate
scoring    requests, summaries and estimates, set beside a real validation
tables     the errors and the coverage, summed up
refitting  other values for the constants, and a search for better ones
planning   checks of recalibration, choices and sample size, with a command of their own
"""
