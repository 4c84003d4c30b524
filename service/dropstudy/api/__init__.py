"""The HTTP door onto `dropstudy.service`. docs/api.md describes it."""
