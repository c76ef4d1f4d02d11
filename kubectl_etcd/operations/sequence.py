"""Carries out a plan that is not made again between its steps."""

import traceback
from collections.abc import Callable, Mapping
from os.path import basename

from kubectl_etcd.core.errors import Failure, Interrupted, Unconfirmed
from kubectl_etcd.core.plan import Action, Step
from kubectl_etcd.operations.reporter import Reporter

Performers = Mapping[Action, Callable[[Step], object]]


def perform_all(
    reporter: Reporter,
    steps: tuple[Step, ...],
    perform: Performers,
    again: str,
    state: Callable[[], str] = str,
) -> None:
    """`state` says, after a failure, how things stand."""
    for done, step in enumerate(steps):
        reporter.begin(step, done + 1, len(steps))
        try:
            perform[step.action](step)
        except (Exception, Interrupted) as error:
            raise stopped(
                error, steps[:done], steps[done:], f"{state()}To continue:\n  {again}"
            ) from error
        reporter.end(step)


def stopped(
    error: BaseException, finished: tuple[Step, ...], ahead: tuple[Step, ...], way_on: str
) -> Failure:
    lines = [_cause(error), ""]
    for title, steps in (("Done", finished), ("Not done", ahead)):
        if steps:
            lines += [f"{title}:", *(f"  {step.text}" for step in steps)]
    # A refusal's exit code promises that nothing was changed.
    kind = Unconfirmed if isinstance(error, Unconfirmed) else Failure
    return kind("\n".join([*lines, way_on]))


def _cause(error: BaseException) -> str:
    if isinstance(error, Failure):
        return str(error)
    if isinstance(error, Interrupted):
        return "Interrupted."
    place = traceback.extract_tb(error.__traceback__)[-1]
    what = traceback.format_exception_only(error)[-1].strip()
    return (
        f"This is a fault in kubectl etcd: {what}, in {place.name} "
        f"({basename(place.filename)}, line {place.lineno})."
    )
