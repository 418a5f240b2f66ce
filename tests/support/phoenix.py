"""A real Arize Phoenix on loopback, with its telemetry off, from an environment of its own."""

import json
import os
import subprocess
import urllib.request
from contextlib import contextmanager

from tests.support.browser import eventually, free_port

# Its gRPC listener binds every interface and has no setting, so it is built disabled.
_START = """
import functools, sys
from phoenix.server.grpc_server import GrpcServer
build = GrpcServer.__init__
GrpcServer.__init__ = functools.wraps(build)(lambda *args, **kwargs: build(*args, **kwargs | {"disabled": True}))
from phoenix.server.main import main
sys.argv[1:] = ["serve"]
main()
"""
_OFFLINE = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}


def get(url):
    with urllib.request.urlopen(url, timeout=60) as response:
        return json.load(response)


@contextmanager
def phoenix(python, folder):
    """Start Phoenix with the interpreter `python` and its data in `folder`, and yield its URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("PHOENIX_", "OTEL_"))}
    settings = _OFFLINE | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(folder)}
    process = subprocess.Popen([python, "-c", _START], env=inherited | settings, cwd=folder, stdout=subprocess.DEVNULL)

    def answers():
        assert process.poll() is None, "Phoenix stopped"
        try:
            return get(f"{url}/v1/projects")
        except OSError:
            return False

    try:
        eventually(answers, seconds=600)
        yield url
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
