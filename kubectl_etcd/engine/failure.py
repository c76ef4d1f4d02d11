"""The report of a change that has stopped halfway."""

import traceback
from os.path import basename

from kubectl_etcd.core.errors import Failure, Interrupted, Unconfirmed
from kubectl_etcd.core.model.plan import Step


def stopped(
    error: BaseException, finished: tuple[Step, ...], ahead: tuple[Step, ...], how_to_go_on: str
) -> Failure:
    lines = [_cause(error), ""]
    for title, steps in (("Done", finished), ("Not done", ahead)):
        if steps:
            lines += [f"{title}:", *(f"  {step.text}" for step in steps)]
    # A refusal's exit code promises that nothing was changed.
    kind = Unconfirmed if isinstance(error, Unconfirmed) else Failure
    return kind("\n".join([*lines, how_to_go_on]))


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
