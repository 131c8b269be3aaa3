"""A Kubernetes API server with its etcd, and Helm. There is no kubelet, so no pod ever runs."""

import json
import os
import secrets
import subprocess

import urllib3

from tests.support.servers.process import Server, free_port
from tests.support.servers.tools import installed, run

_PACKAGES = [
    "kubernetes-server=1.34",
    "kubernetes-client=1.34",
    "etcd=3.4",
    "kubernetes-helm=4",
    "docker-compose=5",
]


def _install(folder):
    run("micromamba", "create", "-y", "-q", "-p", folder / "env", "-c", "conda-forge", *_PACKAGES)


def program(name):
    return installed("kubernetes", _install) / "env/bin" / name


def client(name, *arguments, kubeconfig=os.devnull, **options):
    """Run `helm`, `kubectl` or `docker-compose`, never against the developer's own cluster."""
    command = [program(name), *map(str, arguments)]
    environment = {"KUBECONFIG": str(kubeconfig), "HOME": str(program(name).parents[2])}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=120, **options
    )


class Etcd(Server):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        return [
            program("etcd"),
            "--data-dir=data",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        ]

    def ready(self):
        try:
            return urllib3.request("GET", f"{self.url}/health", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False


class ApiServer(Server):
    def __init__(self):
        super().__init__()
        self._etcd = Etcd()
        token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": "certs/apiserver.crt",
        }
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))

    def start(self):
        run("openssl", "genrsa", "-out", "accounts.key", "2048", cwd=self.folder)
        self._etcd.start()
        super().start()

    def command(self):
        return [
            program("kube-apiserver"),
            f"--etcd-servers={self._etcd.url}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        ]

    def ready(self):
        # The log is cheaper to poll than kubectl, which takes a fifth of a second to start.
        serving = "Serving securely" in self.log()
        return serving and not self.kubectl("get", "--raw", "/readyz").returncode

    def kubectl(self, *arguments, **options):
        return client("kubectl", *arguments, kubeconfig=self.folder / "kubeconfig", **options)

    def helm(self, *arguments, **options):
        return client("helm", *arguments, kubeconfig=self.folder / "kubeconfig", **options)

    def close(self):
        super().close()
        self._etcd.close()
