"""Redraws the papers' tables and figures from the rows of the studies under studies/paper."""
