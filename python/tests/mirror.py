"""A synthetic copy of AlphaEarth's layout, and a loopback server for it that can fail."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import Transformer
from rasterio.transform import Affine
from rasters import AXES, PUBLISHED, centres, random_codes, write

SIDE, YEARS, INDEX = 128, (2023, 2024), "aef_index.parquet"


def publish(folder):
    """For each year, two files in each of the zones that meet at 72 degrees west."""
    entries = []
    for year in YEARS:
        for zone in (18, 19):
            crs = f"EPSG:{32600 + zone}"
            x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(-72, 43.7)
            for part in (0, 1):
                west, south = x // 160 * 160 - 640, y // 160 * 160 + (part - 1) * 10 * SIDE
                transform = Affine(10, 0, west, 0, 10, south)
                codes = random_codes([year, zone, part], SIDE, SIDE)
                codes[:, 4:12, 50:80] = -128
                name = f"{year}/{zone}N/x{year * zone:x}-{part * SIDE:010}-0000000000.tiff"
                write(folder / name, codes, crs, transform, [2, 4], AXES, **PUBLISHED)
                sites = centres(transform, crs, SIDE, SIDE)
                bounds = [*sites.min(axis=0) - 7e-5, *sites.max(axis=0) + 7e-5]
                entries.append(entry(name, bounds))
    # The rest of a continent, which no small request may touch.
    for lon in range(-120, -80):
        for lat in range(30, 48):
            name = f"2024/{lon // 6 + 31}N/absent{lon}{lat}.tiff"
            entries.append(entry(name, [lon, lat, lon + 1.0, lat + 1.0]))
    pq.write_table(pa.Table.from_pylist(entries), folder / INDEX)


def entry(name, bounds):
    year, zone, _ = name.split("/")
    sides = ["wgs84_west", "wgs84_south", "wgs84_east", "wgs84_north"]
    return {
        "path": f"gs://bucket/satellite_embedding/v1/annual/{name}",
        "crs": f"EPSG:{32600 + int(zone[:-1])}",
        "year": int(year),
        "utm_zone": zone,
    } | dict(zip(sides, map(float, bounds), strict=True))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", length or len(body))]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        server = self.server
        if server.redirect:
            return self.reply(302, b"moved", [("Location", server.redirect + self.path)])
        path = server.folder / urlsplit(self.path).path.removeprefix("/annual/")
        if not path.is_file():
            return self.reply(404)

        first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups())
        with server.lock:
            fault = server.fault(path.name, first, len(server.requests))
            validators = server.validators(path.name, first)
            server.requests.append((path.name, first, last))
            server.waiting += 1
            server.most_at_once = max(server.most_at_once, server.waiting)
        time.sleep(server.delay)
        with server.lock:
            server.waiting -= 1

        whole = path.read_bytes() + (b"more" if fault == "grown" else b"")
        body = whole[first : last + 1]
        span = ("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(whole)}")
        headers = [span, *validators.items()]
        self.close_connection = fault in ("cut", "drop", "no ranges", "silence")
        if fault == "cut":
            self.reply(206, body[: len(body) // 2], headers, len(body))
        elif fault == "no ranges":
            self.reply(200, whole)
        elif fault == "silence":
            self.rfile.read()
        elif isinstance(fault, int):
            wait = [("Retry-After", server.retry_after)] if server.retry_after else []
            self.reply(fault, headers=wait)
        elif fault != "drop":
            self.reply(206, bytes(len(body)) if fault == "zeros" else body, headers)


class Loopback(ThreadingHTTPServer):
    """A server on a free port, which serves inside a `with` block."""

    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has given up closes its connections."""


class Mirror(Loopback):
    """Serves a folder, over TLS if it is given an `ssl.SSLContext`.

    `fault` is told a file's name, the first byte wanted, and the number of the request.
    `validators` is told the first two, and gives headers such as ETag. `redirect` is an origin to
    send every request on to.
    """

    def __init__(self, folder, tls=None):
        super().__init__(Handler)
        self.folder, self.lock, self.requests = folder, threading.Lock(), []
        self.fault, self.delay, self.waiting, self.most_at_once = lambda *_: None, 0, 0, 0
        self.validators = lambda *_: {}
        self.retry_after = None
        self.redirect = None
        self.tls = tls
        self.connections = 0
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/annual"

    def get_request(self):
        connection, address = super().get_request()
        self.connections += 1
        if self.tls:
            connection = self.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        return connection, address
