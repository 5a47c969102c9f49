"""Dask's dashboard: off unless it is asked for, and then on loopback alone."""

import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import psutil
import pytest

from workflows.session import open_session
from workflows.settings.commands import ClusterCommandSettings
from workflows.settings.groups import SlurmSettings

WEBSOCKET = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@contextmanager
def scheduler_port(out, **keys):
    """That of its HTTP server. No job is submitted until there are tasks."""
    cluster = SlurmSettings(interface="lo", **keys)
    with open_session(ClusterCommandSettings(out=out, cluster=cluster)) as (_, pool):
        port = pool.client.scheduler_info()["services"]["dashboard"]
        sockets = psutil.Process().net_connections()
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        yield port


def status_of(port, path, **headers):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers=headers)
    status = connection.getresponse().status
    connection.close()
    return status


def test_it_is_off_by_default(tmp_path):
    with scheduler_port(tmp_path) as port:
        assert [status_of(port, path) for path in ("/status", "/health")] == [404, 404]


def test_it_shows_its_own_pages_and_to_no_other_web_site(tmp_path, capsys):
    pytest.importorskip("bokeh", reason="the dashboard needs the extra [dashboard]")
    with scheduler_port(tmp_path, dashboard_port=0) as port:
        assert f"http://127.0.0.1:{port}/status" in capsys.readouterr().out
        assert status_of(port, "/status") == 200
        assert status_of(port, "/info/main/logs.html") == 404
        for origin, status in ((f"http://localhost:{port}", 101), ("http://site.invalid", 403)):
            assert status_of(port, "/status/ws", Origin=origin, **WEBSOCKET) == status


def test_without_bokeh_the_extra_is_named(hemosim_cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    keys = ["samples=8", "cluster=processes", "cluster.dashboard_port=0", f"out={tmp_path}"]
    assert "pip install '.[dashboard]'" in hemosim_cli("generate", *keys, status=1).err
