"""What decides whether a step may run. An auditor reads this first, in this order:

`quorum` has the arithmetic, and `health` says who counts as healthy. `quorum_guard` judges every
plan by those two. `judge` turns what guards say into verdicts. The rest are guards that several
commands share; a command's own are in its `guards`.
"""
