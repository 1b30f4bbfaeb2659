# shellcheck shell=bash
# Sourced by test.sh after packages.sh: installs what the deployment tests need. With --full it also builds their images.

need_packages python3-yaml dpkg-dev file man-db
(cd monitoring && npm install --silent --no-package-lock --no-audit --no-fund)
if command -v micromamba >/dev/null && [[ ! -d ${cache:?}/kubernetes/bin ]]; then
  micromamba create -q -y -p "$cache/kubernetes" -c conda-forge kubernetes-{server,node,client}=1.34 kubernetes-helm etcd >/dev/null
fi
if [[ ${1:-} == --full ]] && ((EUID == 0)); then
  need_packages debootstrap debian-archive-keyring buildah e2fsprogs qemu-system-{x86,arm} busybox-static cpio kmod redis-tools
  # TLS probes need a newer kernel than Debian 12's own.
  guest_kernel=$(apt-cache search --names-only '^linux-image-6\.12\..*[0-9]-amd64$' | cut -d' ' -f1 | sort -V | tail -1)
  [[ -z $guest_kernel ]] || unpack_packages "$cache/deploy/kernel" "$guest_kernel"
  /usr/bin/python3 -B -m testbed.images
  /usr/bin/python3 -B -m testbed.arm64
fi
