"""--web-config: the file of Prometheus's exporters, against curl and a real Prometheus."""
import json
import subprocess
from contextlib import ExitStack

import pytest
from helpers import keyheat, sh

from testbed.certificates import self_signed
from testbed.machine import KEYHEAT, free_port, program, running, wait_for
from testbed.servers import fetch

HASH = "$2y$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm"  # Of "hunter2".
TLS = "tls_server_config:\n  cert_file: server.pem\n  key_file: server.pem.key\n"
USERS = f"basic_auth_users:\n  prometheus: {HASH}\n"


@pytest.fixture
def serve(tmp_path, ebpf):
    """Starts an agent with that file. Returns a function from a path and curl's flags to the status and the text."""
    self_signed(tmp_path / "server.pem")
    port = free_port()
    flags = [*ebpf, f"--listen=127.0.0.1:{port}", f"--web-config={tmp_path}/web.yaml"]
    flags.append(f"--key-secret-file={tmp_path}/secret")

    def start(text):
        (tmp_path / "web.yaml").write_bytes(text.encode())
        stack.enter_context(running([KEYHEAT, "run", *flags], stderr=stack.enter_context(open(tmp_path / "log", "w"))))

        def get(path, *options, scheme="https" if "tls" in text else "http"):
            command = ["curl", "-si", "--noproxy", "*", "--cacert", tmp_path / "server.pem", *options]
            answer = subprocess.run([*command, f"{scheme}://127.0.0.1:{port}{path}"], capture_output=True, text=True)
            return int(answer.stdout.split()[1]) if answer.stdout else None, answer.stdout

        wait_for(lambda: get("/readyz")[0] == 200, "the agent")
        get.port = port
        return get

    with ExitStack() as stack:
        yield start


def test_tls_and_passwords_guard_all_but_the_probes(serve, tmp_path):
    text = TLS + "  min_version: TLS13\n" + USERS + "http_server_config: {headers: {X-Frame-Options: deny}}\n"
    get = serve("\ufeff" + text.replace("\n", "\r\n"))
    for path in ("/", "/metrics", "/api/v1/report", "/api/v1/events", "/api/v1/board", "/healthz/../metrics"):
        status, answer = get(path, "--path-as-is")
        assert status == 401 and "WWW-Authenticate: Basic" in answer
    status, answer = get("/metrics", "-u", "prometheus:hunter2")
    assert status == 200 and "keyheat_agent_info" in answer and "X-Frame-Options: deny" in answer
    assert [get("/metrics", "-u", wrong)[0] for wrong in ("prometheus:hunter", "other:hunter2", ":")] == [401] * 3
    assert get("/healthz", scheme="http")[0] is None and get("/healthz", "--tls-max", "1.2")[0] is None
    assert f"https://127.0.0.1:{get.port}/metrics" in (tmp_path / "log").read_text()
    url = f"--agent=https://prometheus:hunter2@127.0.0.1:{get.port}"
    top = keyheat("top", "--once", url, env={"CURL_CA_BUNDLE": f"{tmp_path}/server.pem"})
    assert top.returncode == 0 and "hunter2" not in top.stdout + top.stderr, top.stderr


def test_prometheus_scrapes_it(serve, tmp_path):
    job = {"job_name": "keyheat", "scheme": "https", "scrape_interval": "1s", "tls_config": {"ca_file": "server.pem"}}
    job["basic_auth"] = {"username": "prometheus", "password": "hunter2"}
    job["static_configs"] = [{"targets": [f"127.0.0.1:{serve(TLS + USERS).port}"]}]
    (tmp_path / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    sh(f"promtool check web-config {tmp_path}/web.yaml")
    address = f"127.0.0.1:{free_port()}"
    flags = f"--config.file=prometheus.yaml --storage.tsdb.path=data --web.listen-address={address}"
    with running([program("prometheus"), *flags.split()], cwd=tmp_path, stderr=subprocess.DEVNULL):
        wait_for(lambda: "ebpf" in fetch(f"http://{address}/api/v1/query?query=keyheat_agent_info"), "a scrape", 60)


def test_client_certificates(serve, tmp_path):
    known, misnamed, stranger = (self_signed(tmp_path / name, f"10.0.0.{n}") for name, n in zip("abc", (1, 2, 1)))
    (tmp_path / "ca").write_text(known.path.read_text() + misnamed.path.read_text())
    clients = "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: ca\n"
    get = serve(TLS + clients + "  client_allowed_sans: [10.0.0.1]\n")
    statuses = [get("/metrics", "--cert", each.path, "--key", each.key)[0] for each in (known, misnamed, stranger)]
    assert statuses == [200, 403, 403] and get("/metrics")[0] == 403


def test_changes_are_taken_up_and_a_bad_one_opens_nothing(serve, tmp_path):
    get = serve(TLS + USERS)
    assert get("/metrics", "-u", "prometheus:hunter2")[0] == 200
    self_signed(tmp_path / "server.pem")
    (tmp_path / "web.yaml").write_text(TLS + USERS.replace("prometheus", "next"))
    wait_for(lambda: get("/metrics", "-u", "next:hunter2")[0] == 200, "the new certificate and user")
    assert get("/metrics", "-u", "prometheus:hunter2")[0] == 401
    (tmp_path / "web.yaml").write_text(TLS)
    wait_for(lambda: get("/metrics")[0] == 401 and "last user" in (tmp_path / "log").read_text(), "the refusal")
    assert get("/metrics")[0] == 401


@pytest.mark.parametrize(
    "text, cause",
    [
        ("basic_auth_users: {me: hunter2}", "no bcrypt hash"),
        ("basic_auth_user: {me: hunter2}", 'does not take "basic_auth_user"'),
        ("basic_auth_users: {me: hunter2", "not valid YAML"),
        (TLS + "  cipher_suites: [TLS_RSA_WITH_AES_128_GCM_SHA256]", 'does not take "cipher_suites"'),
        (TLS + "  client_auth_type: RequireAndVerifyClientCert", "needs client_ca_file"),
        ("tls_server_config: {cert_file: server.pem}", "needs cert_file and key_file"),
        ("tls_server_config: {cert_file: absent, key: hunter2}", "absent: No such file"),
        ("tls_server_config: {cert_file: server.pem, key: hunter2}", "cannot use the certificate and its key"),
    ],
)
def test_a_bad_file_stops_the_start(ebpf, tmp_path, text, cause):
    self_signed(tmp_path / "server.pem")
    (tmp_path / "web.yaml").write_text(text)
    result = keyheat("run", *ebpf, "--listen=127.0.0.1:0", f"--web-config={tmp_path}/web.yaml")
    assert result.returncode == 1 and cause in result.stderr and "hunter2" not in result.stderr, result.stderr
