"""Find which noise, and how much of it, to train a network with."""
