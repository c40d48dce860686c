"""Records with a length and a checksum, for files that are overwritten in place.

A reader can tell where the whole records end and where a torn write or older content begins.
"""

import struct
import zlib
from collections.abc import Iterator

_HEADER = struct.Struct("<II")  # the length of the content, and its CRC-32


def as_record(content: bytes) -> bytes:
    """The content, preceded by its length and checksum."""
    return _HEADER.pack(len(content), zlib.crc32(content)) + content


def whole_records(data: bytes) -> Iterator[bytes]:
    """The contents of the records at the start of `data`, up to the first that is not whole."""
    offset = 0
    while offset + _HEADER.size <= len(data):
        length, checksum = _HEADER.unpack_from(data, offset)
        start = offset + _HEADER.size
        content = data[start : start + length]
        if length == 0 or len(content) < length or zlib.crc32(content) != checksum:
            return
        yield content
        offset = start + length
