"""Builds the image, unpacks it, and lets it steer a Deployment as its own user, as in a pod.

Usage: image.py BUILD
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cluster import PROMETHEUS, ROOT, Cluster, Namespace
from control_plane import API_PORT, ControlPlane, isolate


def steer(plane, bundle):
    process = json.loads((bundle / "config.json").read_text())["process"]
    user = f"{process['user']['uid']}:{process['user']['gid']}"
    root = bundle / "rootfs"
    space = Namespace(Cluster(plane), "shop", process["args"][0])
    space.deploy("work", 1)
    space.cluster.add_group("work", lag=800)

    account = root / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    shutil.copy(plane.certificate, account / "ca.crt")
    (account / "namespace").write_text("shop")
    (account / "token").write_text(space.new_token())
    shutil.copy(ROOT / "tests/kubernetes/by_backlog.py", root)
    for folder in ("proc", "dev"):
        subprocess.run(["mount", "--rbind", f"/{folder}", root / folder], check=True)

    pod = ["chroot", f"--userspec={user}", root, "env", "-i", "-C", process["cwd"], *process["env"]]
    pod += ["KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={API_PORT}"]
    arguments = ["--job", "deployment/work", "--prometheus", PROMETHEUS, "--apply"]
    steerer = space.start(*arguments, "--policy", "/by_backlog.py", "-o", "results.db", wrapper=pod)
    try:
        space.await_replicas("work", 3)
        steerer.stop()
    finally:
        print(steerer.log())
    assert (root / process["cwd"].lstrip("/") / "results.db").stat().st_uid != 0


def main():
    if len(sys.argv) > 2:
        isolate("prometheus")
        with ControlPlane() as plane:
            return steer(plane, Path(sys.argv[2]))
    image = subprocess.check_output(
        [ROOT / "scripts/image", os.path.abspath(sys.argv[1])], text=True
    )
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        subprocess.run(
            ["umoci", "unpack", "--image", f"{image.strip()}:spyhop", bundle], check=True
        )
        return subprocess.run([sys.executable, *sys.argv, bundle]).returncode


if __name__ == "__main__":
    sys.exit(main())
