"""The dashboard and the receiver behind a real nginx with TLS, configured as `docs/team.md` says: `make test-nginx`."""

import base64
import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, eventually, free_port, new_page, serve
from tests.support.person import download, metric, open_tab
from tests.support.records import START, llm, run, write

NGINX = os.environ.get("LOUPE_NGINX") or shutil.which("nginx")
DOCUMENTED = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/team.md").read_text("utf-8"), re.S)[1]
HOST = re.search(r"server_name (\S+);", DOCUMENTED)[1]  # The browser is told that this name is 127.0.0.1.
USER, PASSWORD = "ana", "open-sesame"


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@contextmanager
def nginx(server_block, folder, upstream):
    """Run nginx and yield its port. Only the ports and the folder of its files differ from `server_block`."""
    assert NGINX, "Put nginx on the PATH, or name it in LOUPE_NGINX."
    port = free_port()
    files = ("-keyout", folder / "loupe.key", "-out", folder / "loupe.crt")
    openssl("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={HOST}", *files)
    (folder / "loupe.passwd").write_text(f"{USER}:{openssl('passwd', '-apr1', PASSWORD)}")
    local = {"listen 443": f"listen 127.0.0.1:{port}", "/etc/nginx": str(folder), "http://127.0.0.1:8501": upstream}
    for old, new in local.items():
        assert old in server_block
        server_block = server_block.replace(old, new)
    buffers = "".join(
        f"{kind}_temp_path {folder / kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    main = f"daemon off; master_process off; pid {folder / 'pid'}; events {{}}"
    if os.getuid() == 0:  # Its default group may not exist. With no master process, it keeps its user anyway.
        main += " user root root;"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {buffers} {server_block} }}")

    def listens():
        assert process.poll() is None, "nginx stopped"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    with subprocess.Popen([NGINX, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(listens)
            yield port
        finally:
            process.terminate()


def post_trace(port, certificate, authorization):
    """Send one span, in a request over nginx's default limit of 1 MB, and return the status."""
    attributes = [{"key": "input.value", "value": {"stringValue": "x" * 2_000_000}}]
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "startTimeUnixNano": f"{START.timestamp():.0f}000000000"}
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span | {"attributes": attributes}]}]}]})
    headers = {"Host": f"{HOST}:{port}", "Content-Type": "application/json", "Authorization": authorization}
    tls = ssl.create_default_context(cafile=certificate)
    tls.check_hostname = False
    with closing(http.client.HTTPSConnection("127.0.0.1", port, context=tls)) as connection:
        connection.request("POST", "/v1/traces", body, headers)
        return connection.getresponse().status


@pytest.fixture(scope="module")
def browser():
    with chromium(f"--host-resolver-rules=MAP {HOST} 127.0.0.1", "--no-proxy-server") as started:
        yield started


@pytest.mark.parametrize("has_token", [False, True], ids=["nginx signs people in", "LOUPE_TOKEN does"])
def test_pages_the_websocket_downloads_and_the_receiver(browser, tmp_path, has_token):
    write(tmp_path / "traces" / "runs.jsonl", run("first", llm()))
    server_block = re.sub(r".*auth_basic.*\n", "", DOCUMENTED) if has_token else DOCUMENTED
    env = os.environ | ({"LOUPE_TOKEN": PASSWORD} if has_token else {})
    basic = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    sign_in = {"username": USER, "password": PASSWORD}
    with (
        serve(tmp_path / "traces", "--store", tmp_path / "store", "--no-auth", env=env) as upstream,
        nginx(server_block, tmp_path, upstream) as port,
        new_page(browser, ignore_https_errors=True, http_credentials=sign_in) as page,
    ):
        sockets = []
        page.on("websocket", lambda opened: sockets.append(opened.url))
        page.goto(f"https://{HOST}:{port}/runs?agent!=nobody")
        expect(page.get_by_text("1 run.")).to_be_visible()

        certificate = tmp_path / "loupe.crt"
        assert post_trace(port, certificate, "Bearer wrong") == 401
        assert post_trace(port, certificate, f"Bearer {PASSWORD}" if has_token else basic) == 200
        expect(page.get_by_text("2 runs.")).to_be_visible()

        open_tab(page, "Costs")
        expect(metric(page, "Spend")).to_be_visible()
        assert "gpt-4o-mini" in download(page, "CSV").path().read_text(encoding="utf-8")
        assert sockets == [f"wss://{HOST}:{port}/_stcore/stream"]
        if has_token:
            assert [one["secure"] for one in page.context.cookies() if one["name"].startswith("loupe_")] == [True]
