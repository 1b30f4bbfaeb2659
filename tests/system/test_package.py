"""The Debian package that the Dockerfile built from a clone: in a clean tree, and under systemd in a guest."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import sh, verdicts

from testbed import drill, images, servers, virtual_machine
from testbed.machine import ROOT, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="a clean tree needs root")]
INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /mnt/*.deb"


def copy_packages(folder):
    for package in (*images.PACKAGE.find().glob("*.deb"), *images.DEPENDS.find().glob("*.deb")):
        shutil.copy(package, folder)


def test_it_installs_in_a_clean_tree_and_finds_every_problem(group, server, tmp_path, monkeypatch):
    tree = tmp_path / "tree"
    sh(f"cp -a {images.BASE.find()} {tree}")
    copy_packages(tree / "mnt")
    subprocess.run(["chroot", tree, "sh", "-c", INSTALL], check=True)
    for path in (
        "usr/share/man/man1/keyheat.1.gz",
        "usr/share/doc/keyheat/runbooks.md",
        "usr/share/keyheat/prometheus-rules.yaml",
    ):
        assert (tree / path).stat().st_size > 1000

    drill.prepare(server)
    monkeypatch.setattr(servers, "KEYHEAT", "/usr/bin/keyheat")
    inside = ["unshare", "-m", "sh", "-c", f'mount --rbind /sys {tree}/sys && exec chroot {tree} "$0" "$@"']
    with servers.agent(f"--cgroup={group}", "--rules=/etc/keyheat/rules.yaml", prefix=inside) as watcher:
        drill.run(server)
        wait_for(lambda: set(verdicts(watcher.report())) >= set(drill.VERDICTS), "the drill's verdicts")
    shutil.rmtree(tree)


@pytest.mark.skipif(not virtual_machine.kernel(), reason="scripts/test.sh --full fetches the kernel on Debian 12")
def test_the_service_under_systemd(certificate):
    with virtual_machine.guest() as guest:

        def found(flags=""):
            guest(f"redis-benchmark {flags} -n 2000 -c 1 -P 100 -q get session:ada@example.com")
            report = json.loads(guest("curl -sf 127.0.0.1:9479/api/v1/report"))
            return [
                (each["key"], report["capture"]["source"]) for each in report["findings"] if each.get("rule") == "few"
            ]

        def service(name):
            return guest(f"systemctl show --value --property={name} keyheat").strip()

        def attached():
            return guest("bpftool cgroup show /sys/fs/cgroup")

        copy_packages(guest.share)
        guest("ln -s /usr/bin/redis-check-rdb /usr/bin/redis-server; systemd-run --unit=redis redis-server --save ''")
        before = attached()
        guest(INSTALL)
        wait_for(lambda: guest("curl -sf 127.0.0.1:9479/readyz"), "the service", 180)
        assert service("UnitFileState") == "enabled" and attached() != before
        status = guest(f"cat /proc/{service('MainPID')}/status")
        assert re.search(r"^Uid:\s+[1-9]", status, re.M) and re.search(r"^CapPrm:\s+0+$", status, re.M)
        guest("systemd-analyze security --threshold=25 keyheat")

        guest("echo 'rules: [{name: few, prefix: \"session:\", count: 10, window: 10s}]' >/etc/keyheat/rules.yaml")
        guest("systemctl reload keyheat")
        [(masked, source)] = wait_for(found, "the finding", 180)
        assert source == "ebpf" and masked.startswith("session:") and "example.com" not in masked
        assert guest("stat -c %a /var/lib/keyheat/key-secret /etc/default/keyheat").split() == ["600", "600"]

        # An upgrade restarts it, and keeps the secret, the rules and the flags.
        guest("echo KEYHEAT_FLAGS='\"--source=pcap --ports=6379\"' >/etc/default/keyheat; dpkg -i /mnt/keyheat_*.deb")
        assert wait_for(found, "the finding", 180) == [(masked, "pcap")]
        assert service("NRestarts") == "0"

        shutil.copy(certificate.path, guest.share / "cert")
        (guest.share / "key").write_text(Path(f"{certificate.path}.key").read_text())
        options = "--port 0 --tls-port 6380 --tls-cert-file /mnt/cert --tls-key-file /mnt/key --tls-auth-clients no"
        guest(f"systemd-run --uid=nobody redis-server {options}; echo KEYHEAT_FLAGS=--tls >/etc/default/keyheat")
        guest(
            re.search(r"sudo install -D.*?(?=```)", (ROOT / "docs/install.md").read_text(), re.S)[0].replace(
                "sudo ", ""
            )
        )
        assert wait_for(lambda: found("-p 6380 --tls --insecure"), "the finding", 180)[0][0] == masked

        guest("rm -r /etc/systemd/system/keyheat.service.d; apt-get purge -y keyheat")
        assert (service("LoadState"), attached(), guest("redis-cli ping")) == ("not-found", before, "PONG\n")
        assert guest("find /etc /var/lib /usr -name '*keyheat*'") == ""
