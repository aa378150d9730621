"""From what the caller gives to bytes: files, folders, standard input and Python objects."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Protocol

import msgspec
from attrs import frozen

from policylang.errors import InputError, printable

LARGEST_FILE = 8 << 30
LARGEST_UNPACKED = 2 << 30
_CHUNK = 4 << 20
_SUFFIXES = tuple(f".{name}{end}" for name in ("json", "yaml", "yml") for end in ("", ".gz"))
_CLIENT_CLASS = re.compile(r"V\d+(?:(?:alpha|beta)\d+)?(\w+)")


class ClientObject(Protocol):
    """A model of the official `kubernetes` client, such as `V1Pod` or `V1NodeList`."""

    def to_dict(self) -> Any: ...


Source = str | os.PathLike[str] | Mapping[str, Any] | ClientObject | Iterable["Source"]


@frozen
class Content:
    """The UTF-8 text of one source."""

    name: str
    data: bytes
    in_folder: bool = False
    kind: str = ""
    """The kind that a client object's class stands for."""


def refusal(place: str, cause: str) -> InputError:
    return InputError(printable(f"{place}: {cause}"))


def contents(sources: Iterable[Source]) -> Iterator[Content]:
    """Read the sources one at a time, so that only one is in memory."""
    read_stdin = False
    for number, source in enumerate(_flattened(sources, depth=0), 1):
        if not isinstance(source, str | os.PathLike):
            yield _encoded(source, f"object {number}")
        elif (name := os.fspath(source)) == "-":
            if read_stdin:
                raise refusal("-", "standard input can be read only once")
            read_stdin = True
            yield read_file(name)
        elif name and os.path.isdir(name):  # noqa: PTH112 - Path.is_dir raises on a long name
            yield from (read_file(path, in_folder=True) for path in _files_under(name))
        else:
            yield read_file(name)


def read_file(path: str, *, in_folder: bool = False) -> Content:
    """A file, or standard input for `-`, unpacked and without its byte order mark."""
    name = "standard input" if path == "-" else path
    try:
        if path == "-":
            data = _read(sys.stdin.buffer, LARGEST_UNPACKED, name)
        else:
            data = _read_path(path)
        if data.startswith(b"\x1f\x8b"):
            data = _unpacked(data, name)
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = data.decode("utf-16").encode()
    except (EOFError, UnicodeDecodeError) as error:
        raise refusal(name, "the file is cut short or damaged") from error
    except OSError as error:
        raise refusal(name, (error.strerror or str(error)).lower()) from error
    except (ValueError, zlib.error) as error:
        raise refusal(name, str(error)) from error
    return Content(name, data.removeprefix(codecs.BOM_UTF8), in_folder)


def _read_path(path: str) -> bytes:
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > LARGEST_FILE:
            raise _too_large(path, LARGEST_FILE)
        # A pipe or a device has no size, and may have no end.
        return file.read() if size else _read(file, LARGEST_UNPACKED, path)


def _read(stream: IO[bytes], limit: int, name: str) -> bytes:
    gathered = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        if gathered.tell() + len(chunk) > limit:
            raise _too_large(name, limit)
        gathered.write(chunk)
    return gathered.getvalue()


def _unpacked(data: bytes, name: str) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        # Seeking measures the content without keeping it.
        size = file.seek(LARGEST_UNPACKED + 1)
        if size > LARGEST_UNPACKED:
            raise _too_large(name, LARGEST_UNPACKED)
        file.rewind()
        return file.read(size)


def _too_large(name: str, limit: int) -> InputError:
    return refusal(name, f"the content is over the limit of {limit >> 30} GiB; split it into files")


def _files_under(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise refusal(error.filename, (error.strerror or str(error)).lower())

    found, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            str(Path(parent, name))
            for name in sorted(files)
            if name.lower().endswith(_SUFFIXES) and not name.startswith(".")
        ]
    if not found:
        raise refusal(folder, "the folder holds no .json, .yaml or .yml files")
    return found


def _flattened(sources: Iterable[Any], depth: int) -> Iterator[Any]:
    for source in sources:
        single = isinstance(source, str | bytes | Mapping) or hasattr(source, "to_dict")
        if single or not isinstance(source, Iterable):
            yield source
        elif depth > 20:
            raise refusal("sources", "the lists are nested too deeply")
        else:
            yield from _flattened(source, depth + 1)


def _encoded(value: Any, name: str) -> Content:
    if not isinstance(value, Mapping) and not hasattr(value, "to_dict"):
        cause = f"expected a path, a dict or a Kubernetes object, found {type(value).__name__}"
        raise refusal(name, cause)
    try:
        data = msgspec.json.encode(value, enc_hook=_plain)
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise refusal(name, f"it cannot be written as JSON ({error})") from error
    except RecursionError:
        raise refusal(name, "it is nested too deeply, or contains itself") from None
    named = _CLIENT_CLASS.fullmatch(type(value).__name__)
    return Content(name, data, kind=named[1] if named else "")


def _plain(value: Any) -> Any:
    """A mapping or a client object as a dict, under the API's own field names."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(names := getattr(value, "attribute_map", None), dict):
        fields = ((key, getattr(value, attribute)) for attribute, key in names.items())
        return {key: field for key, field in fields if field is not None}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    raise TypeError(f"it holds a {type(value).__name__}")
