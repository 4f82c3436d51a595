"""PostgreSQL, nginx and an identity provider, each started for a test on a free loopback port."""

import os
import secrets
import shutil
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psycopg

from support.processes import free_port, running


def program(name):
    """Debian keeps some servers' programs off PATH."""
    folders = [os.environ["PATH"], "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert path, f"These tests need {name}. scripts/test installs it."
    return path


@dataclass
class PostgreSQL:
    url: str
    files: Path

    def new_database(self, template="template1"):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.url}/{name}"


@contextmanager
def postgresql():
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        files, port = Path(folder, "data"), free_port()
        create = [program("initdb"), files, "-U", "coxian", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run([*create, "--no-locale"], check=True, capture_output=True, **options)
        serve = [
            program("postgres"),
            "-D",
            files,
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
            "-F",
        ]
        with running(serve, "ready to accept connections", **options) as server:
            try:
                yield PostgreSQL(f"postgresql://coxian@127.0.0.1:{port}", files)
            finally:
                server.child.send_signal(signal.SIGQUIT)  # it ends its own children
                server.child.wait()


@contextmanager
def identity_provider(redirect_uri):
    """npm's oidc-provider. Gives its issuer."""
    installed, port = Path(sys.prefix, "identity-provider"), free_port()
    assert installed.exists(), "These tests need oidc-provider. scripts/test installs it."
    script = (Path(__file__).parent / "identity_provider" / "provider.mjs").read_text()
    command = [program("node"), "--input-type=module", "--eval", script]
    settings = os.environ | {"PORT": str(port), "REDIRECT_URI": redirect_uri}
    with running(command, "listening", cwd=installed, env=settings):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def name_server(addresses):
    """Answers every question with what this list then holds, as Docker's does for a service."""

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            query, channel = self.request
            header = query[:2] + struct.pack("!5H", 0x8180, 1, len(addresses), 0, 0)
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 600, 4)
            answers = b"".join(record + socket.inet_aton(each) for each in addresses)
            channel.sendto(header + query[12:] + answers, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def nginx(folder, port, name_server_port, web_port):
    """The shipped deploy/nginx.conf, with a new certificate, in front of local servers."""
    certificate = [program("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
    certificate += ["-subj", "/CN=127.0.0.1", "-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(certificate, cwd=folder, check=True, capture_output=True)
    site = (Path(__file__).parents[2] / "deploy" / "nginx.conf").read_text()
    for shipped, local in {
        "127.0.0.11": f"127.0.0.1:{name_server_port}",
        "valid=5s": "valid=1s",
        "web:8050": f"web:{web_port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/nginx/tls": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert shipped in site
        site = site.replace(shipped, local)
    spools = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    own_spools = "".join(f"{name}_temp_path {folder / name};" for name in spools)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}\n"
        f"http {{ {own_spools}\n{site} }}"
    )
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, "getrlimit"):  # logged once it is listening
        yield
