"""Reads single entries of a bbolt file, which is what etcd's database and snapshots are."""

import struct
from collections.abc import Callable, Iterator

# From an offset, this many bytes.
Read = Callable[[int, int], bytes]

_MAGIC = 0xED0CDAED
_HEADER = struct.Struct("<QHHI")
_META = struct.Struct("<IIIIQQQQQ")
_BRANCH_ENTRY, _LEAF_ENTRY = struct.Struct("<IIQ"), struct.Struct("<IIII")
_BUCKET = struct.Struct("<QQ")
_BRANCH, _LEAF = 1, 2
# Far beyond any real tree or page, so that a damaged file cannot lead in circles.
_DEEPEST, _LARGEST_PAGE = 32, 64 * 1024**2


class Malformed(Exception):
    pass


class Bolt:
    def __init__(self, read: Read) -> None:
        self._read = read
        first = self._meta(0)
        self._page_size = first[2]
        root = max(first, self._meta(self._page_size), key=lambda meta: meta[8])[4]
        self._buckets = dict(self._walk(self._page(root), backwards=False))

    def entries(self, bucket: bytes, *, backwards: bool = False) -> Iterator[tuple[bytes, bytes]]:
        """Pages are read only as the entries are taken."""
        if value := self._buckets.get(bucket):
            root = _unpack(_BUCKET, value, 0)[0]
            # A small bucket has its page within its own entry.
            page = self._page(root) if root else value[_BUCKET.size :]
            yield from self._walk(page, backwards=backwards)

    def _meta(self, offset: int) -> tuple[int, ...]:
        meta = _unpack(_META, self._read(offset + _HEADER.size, _META.size), 0)
        if meta[0] != _MAGIC or not 512 <= meta[2] <= _LARGEST_PAGE:
            raise Malformed
        return meta

    def _page(self, number: int) -> bytes:
        page = self._read(number * self._page_size, self._page_size)
        length = (_unpack(_HEADER, page, 0)[3] + 1) * self._page_size
        if length > _LARGEST_PAGE:
            raise Malformed
        return page if length == len(page) else self._read(number * self._page_size, length)

    def _walk(
        self, page: bytes, *, backwards: bool, depth: int = 0
    ) -> Iterator[tuple[bytes, bytes]]:
        _, kind, count, _ = _unpack(_HEADER, page, 0)
        if kind not in (_BRANCH, _LEAF) or depth > _DEEPEST:
            raise Malformed
        for index in reversed(range(count)) if backwards else range(count):
            at = _HEADER.size + index * _LEAF_ENTRY.size
            if kind == _BRANCH:
                child = self._page(_unpack(_BRANCH_ENTRY, page, at)[2])
                yield from self._walk(child, backwards=backwards, depth=depth + 1)
            else:
                _, distance, key_size, value_size = _unpack(_LEAF_ENTRY, page, at)
                value_at = at + distance + key_size
                yield page[at + distance : value_at], page[value_at : value_at + value_size]


def _unpack(form: struct.Struct, data: bytes, at: int) -> tuple[int, ...]:
    try:
        return form.unpack_from(data, at)
    except struct.error:
        raise Malformed from None
