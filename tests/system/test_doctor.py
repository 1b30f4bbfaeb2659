"""`keyheat doctor`, on a healthy host and on each kind of broken one."""
import re
import ssl
import subprocess
import time

from incident import NO_CAPABILITIES

from testbed.machine import KEYHEAT, free_port, running
from testbed.resp import Client, encode
from testbed.servers import redis, tls_redis


def doctor(*flags, prefix=(), meanwhile=lambda: None, binary=KEYHEAT):
    """The exit status, and each check with its fix on one line."""
    with running([*prefix, binary, "doctor", "--duration=1s", *flags], stdout=subprocess.PIPE) as child:
        deadline = time.monotonic() + 60
        while child.poll() is None and time.monotonic() < deadline:
            meanwhile()
            time.sleep(0.02)
        return child.wait(1), re.sub(r"\n? +", " ", child.stdout.read().decode())


def test_a_healthy_host(server, ebpf):
    with server.client() as client:
        status, text = doctor(*ebpf[:2], meanwhile=lambda: client("GET", "a"))
    assert status == 0 and "0 to look at, 0 failed" in text
    assert re.findall(r"^ok (\w+)", text, re.M) == "kernel cgroup capabilities rules capture server TLS Unix".split()
    assert f"127.0.0.1:{server.port}" in text


def test_what_it_cannot_see(group, certificate, tmp_path):
    secure, excluded = free_port(), free_port()
    options = ["--tls-port", secure, *certificate.server_options, "--unixsocket", tmp_path / "r.sock"]
    with redis(group, *options) as idle, redis(group, port=excluded):
        context = ssl.create_default_context(cafile=certificate.path)

        def over_tls():
            with Client(secure) as plain, context.wrap_socket(plain.socket, server_hostname="127.0.0.1") as link:
                link.sendall(encode("PING"))
                link.recv(100)

        status, text = doctor(f"--cgroup={group}", f"--exclude-ports={excluded}", meanwhile=over_tls)
    assert status == 0
    for line in (
        rf"TLS 127.0.0.1:{secure} .* fix: .*--tls",
        rf"Unix socket .*{tmp_path}/r.sock.* fix: .*TCP",
        rf"server .*port {idle.port}, but no command.* fix: .*--duration",
        rf"server .*port {excluded}, which is not watched fix: .*--exclude-ports",
    ):
        assert re.search(f"^warn {line}", text, re.M), text


def test_each_failure_has_its_fix(group, tmp_path):
    (tmp_path / "rules.yaml").write_text("hot: {qps: many}")
    scope = f"--cgroup={group}"
    for flags, prefix, line in (
        ([scope], NO_CAPABILITIES, "capabilities eBPF lacks CAP_BPF.* fix: run as root"),
        ([], ["unshare", "-C", *NO_CAPABILITIES], "cgroup .*cgroup namespace.* fix: .*--cgroup=PATH"),
        ([f"--cgroup={tmp_path}"], [], "cgroup .* is not a cgroup v2 directory fix: .*/proc/mounts"),
        ([scope, f"--rules={tmp_path}/rules.yaml"], [], "rules .*rules.yaml.*qps.* fix: "),
        (["--interface=absent0"], [], "capture .*absent0.* fix: .*--interface"),
    ):
        status, text = doctor(*flags, prefix=prefix)
        assert status == 1 and re.search(f"^FAIL {line}", text, re.M), text


def test_a_verifiers_refusal_shows_its_log(group, tmp_path):
    # The tap calls helpers that only programs under the GPL may.
    (binary := tmp_path / "keyheat").write_bytes(KEYHEAT.read_bytes().replace(b"GPL\0", b"MIT\0"))
    binary.chmod(0o755)
    status, text = doctor(f"--cgroup={group}", binary=binary)
    assert status == 1 and re.search("^FAIL kernel the verifier of Linux .* refuses .*GPL", text, re.M), text
    assert "Upgrade" not in text


def test_what_libpcap_makes_up_for_is_only_a_warning(server):
    hide_btf = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]
    with server.client() as client:
        prefix = [*hide_btf, "setpriv", "--bounding-set=-all,+net_raw"]
        status, text = doctor("--interface=lo", prefix=prefix, meanwhile=lambda: client("GET", "a"))
    assert status == 0 and f"ok server 127.0.0.1:{server.port}" in text
    assert re.search("^warn kernel .*without BTF fix: .*--source=pcap", text, re.M) and "warn capabilities" in text


def test_with_tls_it_sees_the_server_or_says_what_cannot_be_probed(group):
    flags = [f"--cgroup={group}", "--tls", "--sample=1"]
    with tls_redis(group) as server, server.client() as client:
        _, text = doctor(*flags, meanwhile=lambda: client("GET", "a"))
        assert f"ok server 127.0.0.1:{server.port}" in text and "ok TLS" in text
        _, text = doctor(*flags, prefix=["setpriv", "--bounding-set=-all,+bpf,+net_admin,+perfmon"])
        assert re.search("^warn TLS --tls cannot probe .* fix: grant CAP_SYS_PTRACE", text, re.M), text
