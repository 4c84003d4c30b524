"""Back-projected examples as a file that users can take away. docs/augment.md describes it."""
