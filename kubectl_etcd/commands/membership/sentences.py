"""What `add`, `remove` and `replace` ask, and how they end."""

from kubectl_etcd.core.model.intent import Intent
from kubectl_etcd.core.safety.quorum import Quorum
from kubectl_etcd.core.words import command, counted, listed


def question(intent: Intent) -> str:
    def named(name: str, address: str) -> str:
        return f"{name} ({address})" if address and address != name else name

    olds = listed(named(old.name, old.address) for old in intent.departures)
    news = listed(
        named(new.label, new.address) if new.host else "a new node" for new in intent.arrivals
    )
    if all(replacement.in_place for replacement in intent.replacements):
        return f"Erase and rebuild {olds} in"
    if olds and news:
        return f"Replace {olds} with {news} in"
    return f"Remove {olds} from" if olds else f"Add {news} to"


def already_finished(intent: Intent) -> str:
    text = f"`{command(*intent.words)}` was finished at {intent.finished_at:%Y-%m-%d %H:%M} UTC."
    if any(replacement.in_place for replacement in intent.replacements):
        text += " To rebuild the node once more, name it by its new member ID."
    if unerased := [old.name for old in intent.departures if old.is_unerased]:
        text += f" {listed(unerased)} could not be erased then."
    return f"Nothing to do: {text}"


def conclusion(intent: Intent, now: Quorum) -> str:
    olds, news = listed(o.name for o in intent.departures), listed(n.name for n in intent.arrivals)
    if all(replacement.in_place for replacement in intent.replacements):
        what = f"Rebuilt {olds}"
    elif olds and news:
        what = f"Replaced {olds} with {news}"
    else:
        what = f"Removed {olds}" if olds else f"Added {news}"
    health = f"{now.healthy} of {counted(now.voters, 'voter')} healthy"
    margin = f"the cluster survives {counted(now.fault_tolerance, 'failure')}"
    return f"{what}. {health}; {margin}."
