"""The end of a member's write-ahead log.

`--force-new-cluster` drops the entries that the member did not know to be committed. It learns
that last, so those are the latest writes, and some may have been acknowledged. Were the member
elected, it would commit them all. One more record in a copy of its log says that it has.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_etcd.etcd import protobuf

_ENTRY, _STATE, _SNAPSHOT = 2, 3, 5
_FRAME, _PADDED = 8, 0x80


@dataclass(frozen=True)
class Commitment:
    entries: int
    offset: int
    # Empty if the log's end is torn. etcd must be left to judge that, and to refuse a damaged log.
    record: bytes


def commitment(segment: bytes, first_index: int) -> Commitment | None:
    """For the last segment. None if nothing is left over."""
    last_index, last_term, term, vote, commit, checksum, end = first_index - 1, 0, 0, 0, 0, 0, 0
    try:
        for kind, checksum_so_far, data, record_end in _records(segment):
            checksum, end = checksum_so_far, record_end
            said = protobuf.numbers(data) if kind in (_ENTRY, _STATE, _SNAPSHOT) else {}
            if kind == _ENTRY:  # a later one replaces any with its index or a higher one
                last_term, last_index = said[2], said[3]
            elif kind == _STATE:
                term, vote, commit = (said.get(field, 0) for field in (1, 2, 3))
            elif kind == _SNAPSHOT and said.get(2, 0) > last_term:  # a leader's: the log is void
                last_index = 0
    except (ValueError, KeyError):
        is_whole = False
    else:
        is_whole = segment.count(0, end) == len(segment) - end
    if not term or last_index <= commit:
        return None
    if not is_whole:
        return Commitment(last_index - commit, end, b"")
    state = protobuf.message(max(term, last_term), vote, last_index)
    record = protobuf.message(_STATE, _crc32c(checksum, state), state)
    padding = -len(record) % _FRAME
    length = len(record) | ((_PADDED | padding) << 56 if padding else 0)
    framed = length.to_bytes(_FRAME, "little") + record + bytes(padding)
    return Commitment(last_index - commit, end, framed)


def _records(segment: bytes) -> Iterator[tuple[int, int, memoryview, int]]:
    """The kind, the running checksum, the data and the end of each."""
    view, at = memoryview(segment), 0
    while header := int.from_bytes(view[at : at + _FRAME], "little"):
        start, length, padding = at + _FRAME, header & (1 << 56) - 1, header >> 56 & 7
        at = start + length + padding
        if at > len(view):
            raise ValueError("cut short")
        said = dict(protobuf.fields(view[start : start + length]))
        kind, checksum, data = said[1], said.get(2, 0), said.get(3, view[:0])
        if not isinstance(kind, int) or not isinstance(checksum, int) or isinstance(data, int):
            raise ValueError("no record")
        yield kind, checksum, data, at


def _crc32c(checksum: int, data: bytes) -> int:
    checksum ^= 0xFFFFFFFF
    for byte in data:
        checksum ^= byte
        for _ in range(8):
            checksum = checksum >> 1 ^ 0x82F63B78 * (checksum & 1)
    return checksum ^ 0xFFFFFFFF
