"""The explorer's guards, its calls, and the ways to start it."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import geopandas as gpd
import landql
import numpy as np
import pandas as pd
import psutil
import pytest
import rasterio
from command import Shell
from rasters import Db, decode, random_codes, write

from explorer import OPENER, Explorer, Refused, until

CODES = random_codes(1, 40, 40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    db = Db(tmp_path_factory.mktemp("explorer"))
    write(db.folder / "px.tif", CODES, nodata=-128)
    (db.folder / "area.wkt").write_text("POLYGON((0 0, 1 0, 1 1, 0 0))")
    db.run("IMPORT 'px.tif' INTO px; CREATE TABLE \"no place\" AS SELECT 1 AS n")
    return db.folder


@pytest.fixture(scope="module")
def explorer(folder):
    with Explorer(folder / "db") as explorer:
        yield explorer


def connect(url):
    return closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60))


def fetch(url, method, path, body=None, **headers):
    with connect(url) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_it_listens_on_loopback_alone_with_a_new_token_each_time(explorer, folder):
    sockets = psutil.Process(explorer.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    with Explorer(folder / "db") as other:
        tokens = [urlsplit(each.url).path.strip("/") for each in (explorer, other)]
    assert tokens[0] != tokens[1] and len(tokens[0]) == 32
    assert other.process.returncode == 0


def test_nothing_is_served_without_the_token(explorer):
    root = urlsplit(explorer.url).path
    wrong = root[:-2] + ("1" if root[-2] == "0" else "0") + "/"
    for start in ["/", wrong, root[:-2] + "/", "/x" + root, "//"]:
        for method, name in [("GET", ""), ("GET", "page.js"), ("POST", "api/about")]:
            status, _, body = fetch(explorer.url, method, start + name, "{}")
            assert status == 403 and b"px" not in body and root[1:-1].encode() not in body
    assert fetch(explorer.url, "GET", root[:-1])[1]["location"] == root
    for name in ["../../etc/passwd", "%2e%2e/Cargo.toml", "db/MANIFEST"]:
        assert fetch(explorer.url, "GET", root + name)[0] == 404
    assert fetch(explorer.url, "GET", root + "api/about")[0] == 405


def test_another_site_is_refused_even_with_the_token(explorer):
    address = urlsplit(explorer.url)

    def status(**headers):
        return fetch(explorer.url, "POST", address.path + "api/about", "{}", **headers)[0]

    assert status(Origin=f"http://{address.netloc}") == 200
    assert status(Host="localhost:9", Origin="http://localhost:9") == 200
    for host in ["example.test", "127.0.0.1.example.test", "localhost@example.test", ""]:
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    for origin in [
        "http://example.test",
        "null",
        "http://127.0.0.1:9",
        f"https://{address.netloc}",
    ]:
        assert status(Origin=origin) == 403

    _, headers, _ = fetch(explorer.url, "GET", address.path)
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert headers["referrer-policy"] == "strict-origin"
    assert not {"set-cookie", "access-control-allow-origin"} & {name.lower() for name in headers}


@pytest.mark.parametrize("call", ["query", "layer", "save"])
def test_no_call_writes_or_names_a_file(explorer, folder, call):
    before = sorted(folder.rglob("*"))
    for statement in [
        "DROP TABLE px",
        "SELECT 1; DROP TABLE px",
        "CREATE TABLE px_labels AS SELECT 1 AS n",
        "SET recall = 0.1",
        f"EXPORT px TO '{folder}/out.csv'",
        f"IMPORT '{folder}/px.tif' INTO px",
        f"SELECT lon, lat FROM px WHERE WITHIN POLYGON '{folder}/area.wkt'",
    ]:
        with pytest.raises(Refused, match="400"):
            explorer.post(call, statement=statement, format="csv")
    assert sorted(folder.rglob("*")) == before


def test_bad_calls_are_refused_and_the_server_goes_on(explorer):
    root = urlsplit(explorer.url).path
    for name, body in [("query", "{"), ("query", "[" * 5000), ("table", "{}"), ("what", "{}")]:
        assert fetch(explorer.url, "POST", f"{root}api/{name}", body)[0] == 400
    assert fetch(explorer.url, "POST", f"{root}api/query", " " * (2**22 + 1))[0] == 413
    with pytest.raises(Refused, match="400"):
        explorer.post("save", statement="SELECT 1", format="../html")
    assert explorer.call("about")["tables"][1] == {"name": "px", "rows": 1600}


def test_a_query_gives_its_first_rows_and_an_error_its_place(explorer):
    reply = explorer.call("query", statement="SELECT rowid, 9007199254740993 AS big FROM px")
    assert reply["truncated"] and len(reply["rows"]) == 200
    assert reply["rows"][0][1] == "9007199254740993" and reply["columns"][1]["type"] == "integer"

    with pytest.raises(Refused) as refusal:
        explorer.call("query", statement="SELECT '🌍é', latt FROM px")
    assert refusal.value.details["span"] == [14, 18] and "lat" in refusal.value.details["help"]


def test_tables_are_described_even_where_there_are_none(explorer, tmp_path):
    px, plain = (explorer.call("table", table=name) for name in ["PX", "no place"])
    assert (px["rows"], px["dimension"]) == (1600, 64)
    assert [explorer.call("has_area", table=name) for name in ["PX", "no place"]] == [True, False]
    assert (plain["bounds"], plain["years"]) == (None, [])
    with Explorer(tmp_path / "none") as empty:
        assert empty.call("about")["tables"] == []
    assert not (tmp_path / "none").exists()


def test_saved_files_open_in_gdal_and_leave_nothing_behind(folder, tmp_path):
    with Explorer(folder / "db", env=os.environ | {"TMPDIR": str(tmp_path)}) as explorer:
        statement = "SELECT lon, lat, A05 FROM px"
        files = {
            tmp_path / f"saved.{ending}": explorer.post("save", statement=statement, format=ending)
            for ending in ["tif", "gpkg", "csv"]
        }
        assert list(tmp_path.iterdir()) == []
    for path, content in files.items():
        path.write_bytes(content)

    tif, gpkg, csv = files
    with rasterio.open(tif) as file:
        np.testing.assert_allclose(file.read(1), decode(CODES[5])[::-1], atol=1e-6)
    for frame in [gpd.read_file(gpkg), pd.read_csv(csv)]:
        np.testing.assert_allclose(sorted(frame.A05), np.sort(decode(CODES[5]), None), atol=1e-6)


def test_long_work_tells_its_progress_and_stops_when_the_page_stops_waiting(explorer):
    hours = (
        "VALIDATE v FROM (SELECT *, A00 AS v FROM px) "
        "USING transformer OPTIONS (epochs = 1000, size = 'paper')"
    )
    with connect(explorer.url) as connection:
        body = json.dumps({"statement": hours})
        path = urlsplit(explorer.url).path + "api/query"
        connection.request("POST", path, body, {"LandQL-Job": "long"})
        assert until(lambda: explorer.call("progress", job="long"))["task"]
    until(lambda: explorer.call("progress", job="long") is None)


def test_a_port_that_is_taken_is_a_clear_error(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [Shell.command, "explore", folder / "db", "--no-open", "--port", port]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and f"cannot listen on port {port}" in done.stderr
    with Explorer(folder / "db", "--port", port) as explorer:
        assert urlsplit(explorer.url).port == int(port)


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for xdg-open")
def test_the_browser_gets_the_token_in_a_private_file_and_not_in_its_arguments(folder, tmp_path):
    opener = tmp_path / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$@" > "$HOME/arguments"\n')
    opener.chmod(0o755)
    explorer = Explorer(folder / "db", env={"HOME": str(tmp_path), "PATH": str(tmp_path)})
    explorer.command.remove("--no-open")
    with explorer:
        record = tmp_path / "arguments"
        arguments = until(lambda: record.exists() and record.read_text())
        [redirect] = tmp_path.glob("*.html")
        assert arguments.split() == [str(redirect)] and explorer.url in redirect.read_text()
        assert redirect.stat().st_mode & 0o777 == 0o600
        explorer.call("about")
        assert not redirect.exists()


def test_python_serves_beside_other_work_until_it_is_closed(folder, capsys):
    with landql.connect(folder / "db").explore(open=False, block=False) as explorer:
        assert capsys.readouterr().out.strip() == explorer.url
        with OPENER.open(explorer.url + "api/about", b"{}") as response:
            assert len(json.load(response)["tables"]) == 2
    with pytest.raises(ConnectionRefusedError):
        fetch(explorer.url, "GET", "/")


def test_a_script_serves_until_ctrl_c(folder):
    script = (
        "import landql, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "landql.connect(sys.argv[1]).explore(open=False); print('after')"
    )
    command = [sys.executable, "-c", script, folder / "db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        url = child.stdout.readline().strip()
        assert fetch(url, "GET", urlsplit(url).path)[0] == 200
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30)[0] == "after\n"
