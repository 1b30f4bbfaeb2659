"""Makes the guest a Kubernetes node. Its pods share one bridge with the way out, so it needs no kube-proxy."""
import json
import shutil
from pathlib import Path

from testbed import images
from testbed.kubernetes import API_ADDRESS, TOOLS, Cluster
from testbed.machine import wait_for
from testbed.virtual_machine import Guest

# The API server finds the kubelet by this name, at the port that qemu forwards.
NAME = "localhost"
ADDRESS = "10.0.2.15"

_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "evictionHard": {"memory.available": "1Mi"},
    "syncFrequency": "20s",
}
_PODS = {"subnet": "10.0.2.0/24", "rangeStart": "10.0.2.100", "rangeEnd": "10.0.2.199"}
_CNI = {"cniVersion": "1.0.0", "name": "pods", "type": "bridge", "ipam": {"type": "host-local", "ranges": [[_PODS]]}}
_CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/redis:test"
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d"}
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
"""
_START = f"""
ip link add cni0 type bridge
ip link set eth0 master cni0
ip address add {ADDRESS}/24 dev cni0
ip link set cni0 up
ip route add default via {API_ADDRESS}
install -D /mnt/cni.json /etc/cni/net.d/pods.conf
install -D /mnt/containerd.toml /etc/containerd/config.toml
install /mnt/kubelet /usr/local/bin
systemctl start containerd
for image in /mnt/*.tar; do ctr --namespace k8s.io images import $image; done
systemd-run --unit kubelet kubelet --config /mnt/kubelet.json --kubeconfig /mnt/kubeconfig \
  --hostname-override {NAME} --node-ip {ADDRESS}
"""


def join(guest: Guest, cluster: Cluster) -> None:
    """The cluster must be on port 443, where pods look for it."""
    archives = images.IMAGE.find() / "keyheat.tar", images.REDIS_IMAGE.find() / "redis.tar"
    for path in (*archives, TOOLS / "kubelet", cluster.folder / "certificate"):
        shutil.copy(path, guest.share)
    for name, text in {
        "kubelet.json": json.dumps(_KUBELET),
        "cni.json": json.dumps(_CNI),
        "containerd.toml": _CONTAINERD,
        "kubeconfig": cluster.config_for(f"https://{API_ADDRESS}", Path("/mnt/certificate")),
    }.items():
        (guest.share / name).write_text(text)
    guest(_START)
    wait_for(lambda: bool(cluster.get("nodes")["items"]), "the node to register", 300)
    cluster.kubectl("wait", "--for=condition=Ready", f"node/{NAME}", "--timeout=300s")
