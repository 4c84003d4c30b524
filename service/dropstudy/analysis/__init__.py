"""Statistics and charts, computed from stored rows. Nothing is imported here, since SciPy and Altair load slowly."""
