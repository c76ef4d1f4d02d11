"""`python -m tests.simulation SEED` replays a trial. With a number, it runs that many."""

import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.scenarios import SCENARIOS
from tests.simulation.stand_ins import installed
from tests.simulation.trial import Run, Trial, at_every_call, failures, seeded

BATCH = 500


def replay(seed):
    with installed():
        run = Run(Trial.of(seed))
        violations = run.violations()
    calls, shown = run.outside.calls, 0
    print(run.trial.scenario)
    for number, text in run.log:
        if number > shown:
            print(f"    calls {shown} to {number - 1}: {' '.join(calls[shown:number])}")
        shown = max(shown, number)
        print(text)
    print(*(f"VIOLATION: {violation}" for violation in violations), sep="\n")
    return bool(violations)


def _batch(part):
    with installed():
        trials = list(map(seeded, part)) if isinstance(part, range) else at_every_call(part)
        return len(trials), failures(trials)


def run_many(total):
    """Every call of every scenario, and then seeded trials."""
    began, counts = time.monotonic(), Counter()

    def work_through(parts):
        for trials, found in pool.map(_batch, parts):
            counts.update(trials=trials, failed=len(found))
            for line in found:
                print(line, flush=True)

    with ProcessPoolExecutor() as pool:
        work_through(SCENARIOS)
        rest = range(total - counts["trials"])
        work_through([rest[at : at + BATCH] for at in rest[::BATCH]])
    print(f"{counts['failed']} of {counts['trials']} failed, in {time.monotonic() - began:.0f} s")
    return bool(counts["failed"])


if __name__ == "__main__":
    (word,) = sys.argv[1:]
    sys.exit(run_many(int(word)) if word.isdecimal() else replay(word))
