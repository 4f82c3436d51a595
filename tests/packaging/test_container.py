"""What can be checked quickly of the container and its proxy. See also check_image.py."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import fields
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import requests
from support import servers
from support.processes import free_port, wait_for

from coxian_app.settings import Settings

CHECKOUT = Path(__file__).parents[2]
KERNEL = """
from coxian_core.numerics.compiling import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.server.server_address[0]} {self.path}".encode())


@pytest.fixture
def echo():
    with ExitStack() as stack:

        def serve(host, port):
            server = stack.enter_context(HTTPServer((host, port), Echo))
            Thread(target=server.serve_forever, args=[0.05]).start()
            stack.callback(server.shutdown)
            return port

        yield serve


def test_the_dockerfile_passes_hadolint():
    dockerfile = CHECKOUT / "Dockerfile"
    hadolint = Path(sys.executable).with_name("hadolint")
    done = subprocess.run([hadolint, dockerfile], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_health_check_ignores_proxy_variables(echo):
    line = re.search(r"HEALTHCHECK .*\n +CMD (.*)", (CHECKOUT / "Dockerfile").read_text())[1]
    _, *arguments = json.loads(line.replace("8050", str(echo("127.0.0.1", free_port()))))
    dead_proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}"}
    assert subprocess.run([sys.executable, *arguments], env=dead_proxy).returncode == 0


def test_compose_passes_on_every_setting():
    passed = re.findall(r"(COXIAN_\w+): \$\{\1:-", (CHECKOUT / "compose.yaml").read_text())
    assert set(passed) == {f"COXIAN_{field.name.upper()}" for field in fields(Settings)}


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_nginx_follows_a_container_to_its_new_address(echo, tmp_path):
    port, web, addresses = free_port(), free_port(), ["127.0.0.2"]
    for host in ("127.0.0.2", "127.0.0.3"):
        echo(host, web)

    def answer():
        return requests.get(f"https://127.0.0.1:{port}/coxian/a%20b?c=%26", verify=False).text

    with servers.name_server(addresses) as names, servers.nginx(tmp_path, port, names, web):
        assert answer() == "127.0.0.2 /a%20b?c=%26"
        addresses[0] = "127.0.0.3"
        wait_for(lambda: answer().startswith("127.0.0.3"), seconds=20)


def test_a_read_only_cache_of_kernels_is_used(tmp_path):
    def run(preamble=""):
        command = [sys.executable, "-c", f"{preamble}import doubling"]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).split()

    (tmp_path / "doubling.py").write_text(KERNEL)
    assert run() == ["42", "0"]
    # Permissions do not bind root, so the refusal is staged.
    refusing = f"""
import os, sys
def refuse(event, given):
    if event in ("open", "os.mkdir") and str(given[0]).startswith({str(tmp_path)!r}):
        if event == "os.mkdir" or given[2] & (os.O_WRONLY | os.O_RDWR):
            raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
os.access = lambda path, mode, **_: not (mode & os.W_OK and str(path).startswith({str(tmp_path)!r}))
"""
    assert run(refusing) == ["42", "1"]
