"""Small made-up tables, and ways to save them."""

import io

import numpy as np
import pandas as pd


def plants(rows=120, seed=0):
    """Has an identifier, whole and fractional numbers, gaps, categories and a text label that can be learned."""
    random = np.random.default_rng(seed)
    kind = np.arange(rows) % 3
    frame = pd.DataFrame(
        {
            "plant id": np.arange(rows) + 1000,
            "height": (20 + 10 * kind + 2 * random.normal(size=rows)).round(2),
            "leaves": random.integers(2, 9, rows),
            "weight": (random.random(rows) + kind).round(2),
            "soil": random.choice(["clay", "sand", "peat"], rows),
            "species": np.array(["fern", "moss", "=oak"])[kind],
        }
    )
    frame.loc[::7, "weight"] = np.nan
    frame.loc[::11, "soil"] = None
    return frame


def as_bytes(content):
    """`content` is text, bytes, a DataFrame, or a function that writes to a file."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    if callable(content):
        content(buffer := io.BytesIO())
        return buffer.getvalue()
    return content.encode() if isinstance(content, str) else content
