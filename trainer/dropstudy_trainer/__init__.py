"""Trains stacks of noisy multi-layer perceptrons. Knows nothing of Ray, FastAPI or Optuna."""
