"""How the operator asks for a change to be run. `--help` imports this, so it stays light."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    accepted: frozenset[str] = frozenset()
    timeout: float = 900
    snapshot: bool = True
    hook: str | None = None
    # The flags, beside the request's own words, that a later run has to repeat.
    flags: tuple[str, ...] = ()
    # kubeadm's names for its checks, in lower case, or "all" alone.
    ignored_preflight: tuple[str, ...] = ()
    without_settings: tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        """Its flags that belong to the operation, whichever workstation continues it."""
        accepted = (word for guard in sorted(self.accepted) for word in ("--accept", guard))
        hook = ("--hook", self.hook) if self.hook else ()
        checks = ",".join(self.ignored_preflight)
        ignored = ("--ignore-preflight-errors", checks) if checks else ()
        without = (f"--without-setting={text}" for text in self.without_settings)
        snapshot = () if self.snapshot else ("--no-snapshot",)
        return (*accepted, *snapshot, *hook, *ignored, *without)
