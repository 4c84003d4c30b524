"""Turns studies into rows.

The process that owns the studies decides everything and imports neither Ray nor torch: `engine`, `scheduler` and
`queue`. A child process, which `launcher` supervises, carries the decisions to a Ray Tune loop: `driver` and `pool`.
Each Tune trial is one `worker`, which trains one stack after another. `messages` is all that passes between them.
"""
