"""`make bench`: the figures in docs/performance.md. It reports, and judges nothing.

usage: python -m tests.bench [WORK...]
"""

import sys

from tests.bench import defrag, replace, snapshot, status

WORK = {
    "status": status.main,
    "replace": replace.main,
    "large-replace": replace.with_a_large_database,
    "snapshot": snapshot.main,
    "defrag": defrag.main,
}

if unknown := set(sys.argv[1:]) - set(WORK):
    sys.exit(f"There is no {unknown.pop()!r}. There are: {' '.join(WORK)}")
for name in sys.argv[1:] or WORK:
    print(f"\n== {name}", flush=True)
    WORK[name]()
