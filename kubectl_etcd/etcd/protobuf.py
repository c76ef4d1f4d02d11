"""Protobuf's wire format, for the few fields of etcd's that no stub describes."""

from collections.abc import Iterator

_NUMBER, _BYTES = 0, 2


def fields(data: bytes | memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Raises ValueError for what is no message of numbers and bytes."""
    view, at = memoryview(data), 0
    while at < len(view):
        key, at = _read_number(view, at)
        value, at = _read_number(view, at)
        if key & 7 == _NUMBER:
            yield key >> 3, value
        elif key & 7 == _BYTES and at + value <= len(view):
            yield key >> 3, view[at : at + value]
            at += value
        else:
            raise ValueError("not protobuf")


def numbers(data: bytes | memoryview) -> dict[int, int]:
    return {field: value for field, value in fields(data) if isinstance(value, int)}


def message(*values: int | bytes) -> bytes:
    """With these as its fields 1, 2 and so on."""
    return b"".join(
        _number(field << 3 | _NUMBER) + _number(value)
        if isinstance(value, int)
        else _number(field << 3 | _BYTES) + _number(len(value)) + value
        for field, value in enumerate(values, 1)
    )


def _read_number(view: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(view[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("not protobuf")


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)
