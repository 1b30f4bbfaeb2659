"""Fixtures. As root, the whole run has a network of its own, so no capture can see anything else."""
import os
import shutil
from contextlib import ExitStack

import pytest
from helpers import sh

from testbed import machine, servers
from testbed.certificates import self_signed

IS_ROOT = os.geteuid() == 0


def pytest_sessionstart():
    if IS_ROOT:
        machine.isolate_network()


@pytest.fixture
def group():
    if not IS_ROOT:
        pytest.skip("live capture needs root")
    with machine.cgroup() as path:
        yield path


@pytest.fixture
def server(group):
    with servers.redis(group) as started:
        yield started


@pytest.fixture
def ebpf(group):
    return [f"--cgroup={group}", "--source=ebpf", "--key-names=full"]


@pytest.fixture(params=["ebpf", "pcap"])
def source(request, ebpf):
    return ebpf if request.param == "ebpf" else ["--source=pcap", "--interface=lo", "--key-names=full"]


@pytest.fixture(params=["system", *servers.NEWER_SERVERS])
def flavour(request):
    if request.param != "system" and not servers.NEWER_SERVERS[request.param].exists():
        pytest.skip("scripts/test.sh installs this server only where micromamba is present")
    return request.param


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("scripts/test.sh installs Chromium where it is a Debian package")
    from testbed.browser import chromium

    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls") / "localhost.pem")


@pytest.fixture
def cluster(group):
    """Three shards, the first with a replica."""
    with ExitStack() as stack:
        options = ["--cluster-enabled", "yes", "--repl-diskless-sync-delay", 0, "--repl-ping-replica-period", 1]
        nodes = [stack.enter_context(servers.redis(group, *options, port=7100 + number)) for number in range(4)]
        sh("redis-cli --cluster create 127.0.0.1:7100 127.0.0.1:7101 127.0.0.1:7102 --cluster-yes")
        primary = sh("redis-cli -p 7100 cluster myid").strip()
        sh(f"redis-cli --cluster add-node 127.0.0.1:7103 127.0.0.1:7100 --cluster-slave --cluster-master-id {primary}")
        for node in nodes:
            machine.wait_for(lambda: "cluster_state:ok" in sh(f"redis-cli -p {node.port} cluster info"), "the cluster")
        machine.wait_for(lambda: "7103" in sh("redis-cli -p 7100 cluster slots"), "the replica")
        yield nodes
