"""A snapshot file on this machine or on a host: written whole or not at all, and read."""

import contextlib
import os
import secrets
import stat
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from subprocess import PIPE

from kubectl_etcd.core.errors import BadInput, Failure
from kubectl_etcd.core.model.backups import Place, Summary
from kubectl_etcd.etcd import snapshot_file
from kubectl_etcd.etcd.snapshot_file import Damaged, Hash
from kubectl_etcd.hosts.connector import Connector
from kubectl_etcd.hosts.files import read_part
from kubectl_etcd.hosts.host import Host, Unreachable, copy
from kubectl_etcd.hosts.script import Script
from kubectl_etcd.support import process
from kubectl_etcd.support.threads import spawn

CHUNK = 1024**2
HASH_SECONDS = 1800
SYNC_SECONDS = 0.2
Write = Callable[[bytes], object]


class SnapshotFile(ABC):
    def __init__(self, place: Place) -> None:
        self.place = place

    @abstractmethod
    def free_bytes(self) -> int:
        """Raises unless the file could be written."""

    @abstractmethod
    def writing(self) -> contextlib.AbstractContextManager[Write]:
        """Any earlier file stays as it is unless the block ends well."""

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes: ...

    @abstractmethod
    def verify(self) -> tuple[int, str]:
        """Its size and its hash."""

    @abstractmethod
    def contains(self, text: bytes) -> bool: ...

    @abstractmethod
    def send(self, target: Host, take: Script, seconds: float, **variables: str) -> None:
        """To the input of a script."""

    def names_any(self, authorities: Iterable[bytes]) -> bool:
        """Each namespace has a ConfigMap with the CA, and a certificate ends with its signature."""
        certificates = (
            part.split() for ca in set(authorities) for part in ca.split(b"-----END")[:-1]
        )
        return any(self.contains(lines[-2]) for lines in certificates if len(lines) > 1)

    def summary(self, verified: tuple[int, str] | None = None) -> Summary:
        try:
            database = snapshot_file.open_database(self.read)
            return snapshot_file.summarise(database, *(verified or self.verify()))
        except Damaged as damage:
            raise Damaged(f"{self.place} {damage}.") from None


def file_at(place: Place, connector: Connector | None) -> SnapshotFile:
    if not place.host:
        return LocalFile(place)
    if not connector:
        raise BadInput(f"{place} is on a host, and --host-access allows no SSH.")
    return HostFile(place, connector.named(place.host))


class LocalFile(SnapshotFile):
    @property
    def _target(self) -> str:
        return os.path.realpath(self.place.path)

    def free_bytes(self) -> int:
        folder = os.path.dirname(self._target)
        if self.place.path.endswith("/") or (
            os.path.exists(self._target) and not os.path.isfile(self._target)
        ):
            raise BadInput(f"{self.place} is not a plain file, so no snapshot can take its place.")
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
            raise BadInput(f"{folder} is not a folder that you can write to.")
        disk = os.statvfs(folder)
        return disk.f_bavail * disk.f_frsize

    @contextlib.contextmanager
    def writing(self) -> Iterator[Write]:
        folder, name = os.path.split(self._target)
        # Named before it is made, so that a signal in between cannot leave it behind.
        draft = os.path.join(folder, f".{name[:100]}.{secrets.token_hex(8)}.part")
        try:
            try:
                descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                with open(descriptor, "wb", CHUNK) as file, _syncing(descriptor):
                    yield file.write
                    file.flush()
                os.replace(draft, self._target)
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(draft)
            _sync(folder)
        except TimeoutError:
            raise
        except OSError as error:
            raise Failure(f"Cannot write {self.place}: {error.strerror}.") from None

    @contextlib.contextmanager
    def _opened(self) -> Iterator[int]:
        try:
            descriptor = os.open(self.place.path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    raise BadInput(f"{self.place} is not a plain file.")
                yield descriptor
            finally:
                os.close(descriptor)
        except OSError as error:
            raise BadInput(f"Cannot read {self.place}: {error.strerror}.") from None

    def read(self, offset: int, length: int) -> bytes:
        with self._opened() as descriptor:
            is_within = offset < os.fstat(descriptor).st_size
            return os.pread(descriptor, length, offset) if is_within else b""

    def verify(self) -> tuple[int, str]:
        digest = Hash()
        with self._opened() as descriptor:
            while chunk := os.read(descriptor, CHUNK):
                digest.update(chunk)
        return digest.size, digest.verified()

    def contains(self, text: bytes) -> bool:
        with self._opened() as descriptor:
            offsets = range(0, os.fstat(descriptor).st_size, CHUNK)
            return any(text in os.pread(descriptor, CHUNK + len(text), at) for at in offsets)

    def send(self, target: Host, take: Script, seconds: float, **variables: str) -> None:
        command = target.command(take, **variables)
        with self._opened() as descriptor, process.started(command, descriptor) as child:
            target.output(process.finish(child, seconds))


@contextlib.contextmanager
def _syncing(descriptor: int) -> Iterator[None]:
    """All along, so that the disk works while the rest arrives, and once more at the end."""
    is_over = threading.Event()

    def keep_syncing() -> None:
        while not is_over.wait(SYNC_SECONDS):
            os.fsync(descriptor)

    syncing = spawn(keep_syncing)
    try:
        yield
    finally:
        is_over.set()
    syncing.result()  # the system tells only one caller of a write that failed
    os.fsync(descriptor)


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems cannot
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


class HostFile(SnapshotFile):
    """Its content never touches this machine's disk."""

    def __init__(self, place: Place, host: Host) -> None:
        super().__init__(place)
        self._host = host

    def _ask(self, question: Callable[[], bytes]) -> bytes:
        try:
            return question()
        except Unreachable:
            raise
        except Failure as error:
            raise BadInput(f"{error}.") from None

    def free_bytes(self) -> int:
        question = partial(self._host.run, Script("snapshot-file/free-space"), path=self.place.path)
        blocks, size = map(int, self._ask(question).split())
        return blocks * size

    @contextlib.contextmanager
    def writing(self) -> Iterator[Write]:
        command = self._host.command(Script("snapshot-file/write"), path=self.place.path)
        with process.started(command, PIPE) as child:
            assert child.stdin is not None
            with contextlib.suppress(BrokenPipeError):  # its own complaint says more
                yield child.stdin.write
            self._host.output(process.finish(child, HASH_SECONDS))

    def read(self, offset: int, length: int) -> bytes:
        return self._ask(partial(read_part, self._host, self.place.path, offset, length))

    def contains(self, text: bytes) -> bool:
        find, path = Script("snapshot-file/contains"), self.place.path
        return bool(self._host.run(find, HASH_SECONDS, path=path, text=text.decode()))

    def send(self, target: Host, take: Script, seconds: float, **variables: str) -> None:
        send = Script("files/read")
        copy(self._host, send, target, take, seconds, path=self.place.path, **variables)

    def verify(self) -> tuple[int, str]:
        said = self._host.run(Script("snapshot-file/hashes"), HASH_SECONDS, path=self.place.path)
        size, computed, stated = said.decode().split()
        return int(size), snapshot_file.verify(int(size), computed, stated)
