import ssl
import threading

import trustme
from kubernetes.config import incluster_config

from policylang.serve.api import Api
from tests.live.control_plane import HOST
from tests.serve.fake_api import FakeApi
from tests.serve.items import NODES


def test_in_cluster_settings_come_from_the_service_accounts_files(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    (tmp_path / "token").write_text("test-token")
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    with FakeApi(NODES) as server:
        monkeypatch.setenv("no_proxy", HOST)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", HOST)
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.server_port))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        items, _ = Api.connect(None).list_all("Node")
        server.shutdown()
    assert len(items) == len(NODES)
    assert [each.lower() for each in server.credentials] == ["bearer test-token"]
