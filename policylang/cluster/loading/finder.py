"""Finding the objects in a file: through its documents and lists, and telling their kinds."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec
from attrs import frozen

from policylang.cluster.kinds import KINDS
from policylang.cluster.loading.bundles import is_needed, kind_by_name, kind_by_place
from policylang.cluster.loading.decoding import FieldError, Fields
from policylang.cluster.loading.documents import Json, decoding, documents
from policylang.cluster.loading.header import VERSION, Header
from policylang.cluster.loading.pods import PodShape, decode_pod
from policylang.cluster.loading.sources import UNRENDERED, Content, refusal
from policylang.errors import InputError
from policylang.notices import Notice, notice

DEEPEST_LISTS = 10

_NOT_OBJECTS = {
    "Table": "a Table holds printed columns, not objects; dump with `kubectl get -o json`",
    "PartialObjectMetadata": "this holds only metadata; dump with `kubectl get -o json`",
    "Status": "this is an error from the API server, not a dump",
}
_QUOTING_GROUPS = ("apiextensions.k8s.io", "kyverno.io", "gatekeeper.sh")
_POD = ("Pod", "v1"), ("Pod", "")
_WORD = re.compile(r"[-A-Za-z0-9./_]+")
_BY_FOLDED_NAME = {kind.casefold(): kind for kind in KINDS if not KINDS[kind].only}


class _Head(msgspec.Struct, rename="camel"):
    """Enough of a document to tell what it is."""

    kind: Any = None
    api_version: Any = None
    dump: Any = None
    items: list[msgspec.Raw] | dict[str, Any] | str | float | bool | msgspec.UnsetType | None = (
        msgspec.UNSET
    )


_decode_head = msgspec.json.Decoder(_Head | list[msgspec.Raw] | str | float | bool | None).decode


@frozen
class Found:
    """An object of one of `KINDS` or, among manifests, of any kind."""

    raw: Json
    fields: Fields
    place: str
    kind: str
    version: str
    is_other: bool = False
    """Whether its kind is none of `KINDS`."""

    @property
    def may_make_pods(self) -> bool:
        return self.is_other and _is_custom(self.version)


@frozen
class Finder:
    """Finds the objects in one file."""

    content: Content
    manifests: bool
    notices: list[Notice]
    listed_kinds: set[str]
    """Gains the kind of every typed list, however empty."""
    take_pod: Callable[[PodShape, Json, str], object]
    """Is given each well-formed pod of a cluster's lists, and its name, in place of a `Found`."""
    headers: list[Header]
    """Gains what each dump that `policylang dump` wrote says of itself."""

    def objects(self) -> Iterator[Found]:
        content, is_started = self.content, False
        try:
            if content.fault:
                raise content.fault
            with decoding(content.name):
                for place, document in documents(content, self.notices):
                    for found in self._document(document, place, content.kind, "", depth=0):
                        is_started = True
                        yield found
        except InputError:
            if is_started or not self._is_in_bundle or is_needed(content.name, content.data):
                raise
            text = "skipped, as it cannot be read and is not named after a kind that is needed"
            self.notices.append(notice("skipped-file", content.name, text))

    @property
    def _is_in_bundle(self) -> bool:
        """Whether the file is in a dump's folder, which may hold other files, as a bundle does."""
        return self.content.origin == "folder" and not self.manifests

    def _document(
        self, raw: Json, place: str, kind: str, version: str, depth: int
    ) -> Iterator[Found]:
        head = _decode_head(raw)
        if isinstance(head, list):
            yield from self._items(head, f"{place}: ", "", "", depth)
        elif isinstance(head, _Head):
            _check_word(head.kind, "kind", place)
            _check_word(head.api_version, "apiVersion", place)
            kind, version = head.kind or kind, head.api_version or version
            if head.items is not msgspec.UNSET and (not kind or kind.endswith("List")):
                if head.dump is not None and not self.manifests:
                    self.headers.append(header := _header(head.dump, place))
                    self.listed_kinds.update(header.kinds)
                yield from self._list(head.items, place, kind, version, depth)
            elif found := self._object(raw, place, kind, version):
                yield found
        elif head is not None:
            cause = "expected a Kubernetes object in JSON or YAML, found plain text"
            hint = " with no-break spaces" if isinstance(head, str) and "\xa0" in head else ""
            self._stray(place, cause + hint)

    def _list(self, items: Any, place: str, kind: str, version: str, depth: int) -> Iterator[Found]:
        item_kind = kind.removesuffix("List")
        if _is_known(item_kind, version):
            self.listed_kinds.add(item_kind)
        elif item_kind and item_kind not in _NOT_OBJECTS and not self.manifests:
            return
        if not isinstance(items, list | None):
            raise refusal(place, "items: expected a list")
        if version and not kind and self.content.origin != "object":
            # kubectl writes `kind: List` after the items, so this is how a cut shows in YAML.
            raise refusal(place, "the list has no `kind`; is the file cut short?")
        item_version = version if item_kind else ""
        yield from self._items(items or [], f"{place}: items", item_kind, item_version, depth)

    def _items(
        self, items: list[msgspec.Raw], place: str, kind: str, version: str, depth: int
    ) -> Iterator[Found]:
        if depth >= DEEPEST_LISTS:
            cause = f"nesting of lists of objects is over the limit of {DEEPEST_LISTS} levels"
            raise refusal(self.content.name, cause)
        for index, raw in enumerate(items):
            shape = None if self.manifests else _as_pod(raw)
            said = (shape.kind or kind, shape.api_version or version) if shape else ("", "")
            if shape and said in _POD and self._took_pod(shape, raw):
                continue
            if not _is_plain(*said):
                yield from self._document(raw, f"{place}[{index}]", kind, version, depth + 1)
            elif found := self._object(raw, f"{place}[{index}]", *said):
                yield found

    def _took_pod(self, shape: PodShape, raw: Json) -> bool:
        """The fast path for pods, which are most of a dump. The slow path words their faults."""
        if not (shape.metadata and shape.metadata.name):
            return False
        try:
            self.take_pod(shape, raw, shape.metadata.name)
        except (msgspec.ValidationError, FieldError):
            return False
        return True

    def _object(self, raw: Json, place: str, kind: str, version: str) -> Found | None:
        if kind and not (_is_known(kind, version) and self._is_read(raw, KINDS[kind].only)):
            self._check_other_kind(place, kind, version)
            if self.manifests:
                return Found(
                    raw, Fields(msgspec.json.decode(raw)), place, kind, version, is_other=True
                )
            return None
        data = msgspec.json.decode(raw)
        if "api_version" in data:
            cause = "keys are in snake_case; pass the client's object itself, not its `to_dict()`"
            raise refusal(place, cause)
        if not kind and "metadata" not in data:
            self._stray(place, "there is no `kind` or `metadata`, so this is no Kubernetes object")
            return None
        kind = kind or ("" if self.manifests else _kind_by_shape(data))
        kind = kind or (kind_by_place(self.content.name) if self._is_in_bundle else "")
        if not kind:
            raise refusal(place, "`kind` is missing, and the object's kind cannot be told")
        if self.content.origin == "object":
            version = version or KINDS[kind].api_version
        return Found(raw, Fields(data), place, kind, version)

    def _is_read(self, raw: Json, only: str) -> bool:
        if not only:
            return True
        return not self.manifests and _dig(msgspec.json.decode(raw), "metadata", "name") == only

    def _check_other_kind(self, place: str, kind: str, version: str) -> None:
        group = version.rpartition("/")[0]
        if kind in _NOT_OBJECTS and group in ("", "meta.k8s.io"):
            raise refusal(place, _NOT_OBJECTS[kind])
        if (meant := _misspelling_of(kind[:80])) and KINDS[meant].has_group_of(version):
            raise refusal(place, f"kind: there is no kind `{kind[:80]}`; did you mean `{meant}`?")
        if version in ("apps/v1", "batch/v1") and kind != "ControllerRevision":
            raise refusal(place, f"kind: `{version}` has no kind `{kind[:80]}`")

    def _stray(self, place: str, cause: str) -> None:
        if not self._is_in_bundle or kind_by_name(self.content.name):
            raise refusal(place, cause)
        text = "skipped, as it holds no Kubernetes objects"
        self.notices.append(notice("skipped-file", self.content.name, text))


def _as_pod(raw: Json) -> PodShape | None:
    """An object of most other kinds has this shape too, and so tells its kind."""
    try:
        return decode_pod(raw)
    except msgspec.ValidationError:
        return None


def _header(value: Any, place: str) -> Header:
    if type(version := _dig(value, "version")) is int and version > VERSION:
        cause = f"this dump is in format {version}, which needs a newer policylang"
        raise refusal(place, cause)
    try:
        return msgspec.convert(value, Header)
    except msgspec.ValidationError as error:
        raise refusal(place, str(FieldError.of(error).under("dump"))) from None


def _check_word(value: Any, field: str, place: str) -> None:
    """Refuse a garbled `kind` or `apiVersion`, which would otherwise be skipped as unrelated."""
    if value and not isinstance(value, str):
        raise refusal(place, f"{field}: expected text")
    if value and not _WORD.fullmatch(value):
        cause = f"`{value[:80]}` has a space or another character that no {field} has"
        raise refusal(place, f"{field}: {UNRENDERED if '{{' in value else cause}")


def _is_known(kind: str, version: str) -> bool:
    return kind in KINDS and KINDS[kind].has_group_of(version)


def _is_plain(kind: str, version: str) -> bool:
    return kind in KINDS and KINDS[kind].api_version == version


def _is_custom(version: str) -> bool:
    """Whether an `apiVersion` is that of a custom resource that may make pods.

    The groups of resource definitions and of policy engines are left out: they only quote
    templates.
    """
    group = version.rpartition("/")[0]
    return "." in group and not group.endswith(_QUOTING_GROUPS)


@lru_cache(maxsize=256)
def _misspelling_of(kind: str) -> str | None:
    # Stricter than other suggestions, since real kinds are alike too: Service, ServiceAccount.
    close = difflib.get_close_matches(kind.casefold(), _BY_FOLDED_NAME, 1, cutoff=0.85)
    return _BY_FOLDED_NAME[close[0]] if close else None


def _kind_by_shape(data: dict[str, Any]) -> str:
    """Recognise a node or a pod by fields that only it has. Some tools save them without `kind`."""
    if _dig(data, "status", "nodeInfo") or _dig(data, "status", "allocatable"):
        return "Node"
    return "Pod" if _dig(data, "spec", "containers") else ""


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
