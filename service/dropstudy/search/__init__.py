"""Optuna searches by ask and tell. All that a search knows comes from the store; docs/search.md describes it."""
