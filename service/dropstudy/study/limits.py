"""The stated limits of a study. docs/studies.md lists them."""

MAX_TRIALS = 200_000
"""Cells times seeds, counted before equal cells are merged."""
MAX_TRIAL_BYTES = 16 * 2**30
"""One trial's memory, as `sizing.memory_bytes` estimates it."""
MAX_DEFINITION_BYTES = 2**20
MAX_DEPTH = 16
"""Of lists and mappings within each other."""
MAX_NAME_LENGTH = 200
MAX_FOLDS = 100
MAX_SEARCHES = 100
"""Cells of a grid that is combined with a search."""
MAX_POINTS = 2000
"""Of all the searches of a study together. The sampler's time for a point grows with the points before it."""
MAX_GENERATION = 256
MAX_GENERATIONS = 250
MAX_DIMENSIONS = 32
