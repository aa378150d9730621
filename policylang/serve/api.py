"""The requests that go to the API server, through the official client.

Answers stay JSON text: the client's models would take far longer to build than ours.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
import urllib3
import yaml
from kubernetes import client, config
from msgspec import Raw, Struct

from policylang import InputError
from policylang.serve.protocol import Binding, Json, Refused, Unavailable

_CORE, _APPS, _BATCH, _STORAGE = "CoreV1Api", "AppsV1Api", "BatchV1Api", "StorageV1Api"
_LISTERS = {
    "CSIDriver": (_STORAGE, "list_csi_driver"),
    "CSINode": (_STORAGE, "list_csi_node"),
    "CronJob": (_BATCH, "list_cron_job_for_all_namespaces"),
    "DaemonSet": (_APPS, "list_daemon_set_for_all_namespaces"),
    "Deployment": (_APPS, "list_deployment_for_all_namespaces"),
    "Job": (_BATCH, "list_job_for_all_namespaces"),
    "Namespace": (_CORE, "list_namespace"),
    "Node": (_CORE, "list_node"),
    "PersistentVolume": (_CORE, "list_persistent_volume"),
    "PersistentVolumeClaim": (_CORE, "list_persistent_volume_claim_for_all_namespaces"),
    "Pod": (_CORE, "list_pod_for_all_namespaces"),
    "PodDisruptionBudget": ("PolicyV1Api", "list_pod_disruption_budget_for_all_namespaces"),
    "ReplicaSet": (_APPS, "list_replica_set_for_all_namespaces"),
    "ReplicationController": (_CORE, "list_replication_controller_for_all_namespaces"),
    "Service": (_CORE, "list_service_for_all_namespaces"),
    "StatefulSet": (_APPS, "list_stateful_set_for_all_namespaces"),
    "StorageClass": (_STORAGE, "list_storage_class"),
}
_PODS_THAT_TAKE_ROOM = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
_PAGE_SIZE = 2000
_CONNECT_SECONDS, _POD_SECONDS, _PAGE_SECONDS = 5, 10, 70
# The API server ends each watch after this long, so a longer silence means a dead connection.
_WATCH_SECONDS = 20
logger = logging.getLogger(__name__)


class ApiError(Unavailable):
    """A request failed; `status` is 0 where no answer came."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class _Position(Struct, rename={"version": "resourceVersion", "rest": "continue"}):
    version: str = ""
    rest: str = ""


class _Page(Struct):
    metadata: _Position
    items: list[Raw] | None = None


class Event(Struct):
    type: str
    object: Raw


class _Status(Struct):
    message: str = ""
    code: int = 0


class Api:
    def __init__(self, settings: client.Configuration) -> None:
        settings.retries = False  # callers retry, and know what is safe to repeat
        settings.connection_pool_maxsize = len(_LISTERS) + 1
        if not settings.verify_ssl:
            logger.warning("the kubeconfig says not to verify the API server's certificate")
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # one per request
        self._client = client.ApiClient(settings)
        self._core = client.CoreV1Api(self._client)

    @classmethod
    def connect(cls, kubeconfig: Path | None) -> Api:
        """With the current context of a kubeconfig, or for None the pod's service account."""
        settings = client.Configuration()
        try:
            if kubeconfig is None:
                config.load_incluster_config(settings)
            else:
                kubeconfig.read_bytes()  # the client would call a missing file empty
                config.load_kube_config(str(kubeconfig), None, settings, persist_config=False)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from error
        except yaml.YAMLError:
            # Its message quotes the file, which holds secrets.
            raise InputError(f"{kubeconfig}: this kubeconfig is not valid YAML") from None
        except (config.ConfigException, AttributeError, TypeError, ValueError) as error:
            source = kubeconfig or "--in-cluster"
            raise InputError(f"{source}: the settings cannot be used: {error}") from error
        return cls(settings)

    def list_all(self, kind: str) -> tuple[list[Raw], str]:
        """Every object as of now, not from a cache that may lag, and the version to watch from."""
        items: list[Raw] = []
        rest = None
        while True:
            with _failures():
                answer = self._lister(kind, _PAGE_SECONDS, limit=_PAGE_SIZE, _continue=rest)
                page = msgspec.json.decode(answer.data, type=_Page)
            items += page.items or ()
            if not (rest := page.metadata.rest):
                return items, page.metadata.version

    def watch(self, kind: str, version: str) -> Iterator[Event]:
        """The events after a version, until the API server ends the watch."""
        with _failures():
            answer = self._lister(
                kind,
                _WATCH_SECONDS + _CONNECT_SECONDS,
                watch=True,
                resource_version=version,
                allow_watch_bookmarks=True,
                timeout_seconds=_WATCH_SECONDS,
            )
            with answer:
                for line in answer:
                    event = msgspec.json.decode(line, type=Event)
                    if event.type == "ERROR":
                        status = msgspec.json.decode(event.object, type=_Status)
                        raise ApiError(f"{status.code} {status.message}", status.code)
                    yield event

    def read(self, binding: Binding) -> Json | None:
        """The pod as it is now, if there is one of that name."""
        try:
            with _failures():
                answer = _call(
                    self._core.read_namespaced_pod,
                    _POD_SECONDS,
                    name=binding.pod_name,
                    namespace=binding.pod_namespace,
                )
                return msgspec.json.decode(answer.data, type=Json)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def bind(self, binding: Binding, pod: Json) -> None:
        """Bind that very version of the pod. After an ApiError it may or may not be bound."""
        metadata = {key: pod["metadata"][key] for key in ("name", "uid", "resourceVersion")}
        body = {"metadata": metadata, "target": {"kind": "Node", "name": binding.node}}
        try:
            with _failures():
                _call(
                    self._core.create_namespaced_pod_binding,
                    _POD_SECONDS,
                    name=binding.pod_name,
                    namespace=binding.pod_namespace,
                    body=body,
                ).drain_conn()
        except ApiError as error:
            if HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise Refused(f"the API server refused the binding: {error}") from error
            raise

    def _lister(self, kind: str, seconds: int, **options: object) -> urllib3.HTTPResponse:
        group, method = _LISTERS[kind]
        if kind == "Pod":
            options["field_selector"] = _PODS_THAT_TAKE_ROOM
        return _call(getattr(getattr(client, group)(self._client), method), seconds, **options)


def _call(method: Callable[..., Any], seconds: int, **options: object) -> urllib3.HTTPResponse:
    answer: urllib3.HTTPResponse = method(
        **options, _preload_content=False, _request_timeout=(_CONNECT_SECONDS, seconds)
    )
    return answer


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        try:
            message = msgspec.json.decode(error.body or b"", type=_Status).message
        except msgspec.DecodeError:
            message = ""
        raise ApiError(f"{error.status} {message or error.reason}", error.status or 0) from error
    except (urllib3.exceptions.HTTPError, OSError, msgspec.DecodeError) as error:
        raise ApiError(f"no answer from the API server: {error}") from error
