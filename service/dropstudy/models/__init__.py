"""Trained networks: which are kept, how the others are trained again, and the file that users get."""
