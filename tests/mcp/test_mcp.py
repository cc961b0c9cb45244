"""`landql mcp`, through the official Python client. LANDQL names the command to test."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

LANDQL = os.environ.get("LANDQL", str(Path(__file__).parents[2] / "target" / "debug" / "landql"))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """A table of 1,200 sites on a grid over the eastern US, whose rainfall is 10 * lat."""
    folder = tmp_path_factory.mktemp("mcp")
    sites = [(-90 + x / 2, 32 + y / 2) for x in range(40) for y in range(30)]
    rows = [f"{lon},{lat},2023,{10 * lat},{lon / 100},{lat / 100},0.5" for lon, lat in sites]
    (folder / "t.csv").write_text("\n".join(["lon,lat,year,precip_annual_mm,A00,A01,A02", *rows]))
    (folder / "area.wkt").write_text("POLYGON((-90 30, -70 30, -70 50, -90 30))")
    subprocess.run([LANDQL, "db", "-c", "IMPORT 't.csv' INTO t"], cwd=folder, check=True)
    return folder / "db"


def session(db, steps, *options):
    async def run():
        arguments = ["mcp", str(db), *options]
        server = StdioServerParameters(command=LANDQL, args=arguments, cwd=db.parent)
        async with Client(server) as client:
            await steps(client)

    asyncio.run(run())


async def result(client, tool, **arguments):
    reply = await client.call_tool(tool, arguments)
    assert not reply.is_error, reply.content
    assert json.loads(reply.content[0].text) == reply.structured_content
    return reply.structured_content


async def refusal(client, tool, **arguments):
    reply = await client.call_tool(tool, arguments)
    assert reply.is_error, reply.content
    return reply.content[0].text


def test_an_assistant_can_find_its_way_and_chain_queries(db):
    async def steps(client):
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == {"list_tables", "describe_table", "query", "ask"}
        assert all(tool.description and tool.annotations.read_only_hint for tool in tools)
        [resource] = (await client.list_resources()).resources
        summary = (await client.read_resource(resource.uri)).contents[0].text
        assert "SIMILAR TO" in summary and "INTERPRET" in summary and "## import" not in summary

        [table] = (await result(client, "list_tables"))["rows"]
        assert (table["name"], table["rows"]) == ("t", 1200)
        columns = (await result(client, "describe_table", table="t"))["rows"]
        assert {column["name"]: column["unit"] for column in columns}["precip_annual_mm"] == "mm"

        asked = await result(client, "ask", question="What's Hanover, NH's rainfall?", table="t")
        [row] = asked["rows"]
        assert (row["intent"], row["source"]) == ("climate", "builtin")
        assert "435 mm" in row["answer"]
        for statement in row["queries"].splitlines():
            assert (await result(client, "query", statement=statement))["columns"]
        assert "Hanover, New Hampshire" in await refusal(
            client, "ask", question="Is Hanovr, NH wet?", table="t"
        )
        assert "did you mean FROM" in await refusal(client, "query", statement="SELECT lon FORM t")

    session(db, steps)


def test_nothing_is_changed_and_no_other_file_is_touched(db):
    def files():
        return {path: path.read_bytes() for path in db.parent.rglob("*") if path.is_file()}

    async def steps(client):
        for statement in [
            "DROP TABLE t",
            "DELETE FROM t",
            "CREATE TABLE u AS SELECT * FROM t",
            "CREATE PLACE 'x' AT POINT(0, 0)",
            "ANALYZE t",
            "IMPORT 't.csv' INTO t",
            "IMPORT 'absent.csv' INTO t",
            "EXPORT t TO 'out.csv'",
        ]:
            assert "only queries" in await refusal(client, "query", statement=statement)
        for path in ["'area.wkt'", "'absent.geojson'", "'area' || '.WKT'"]:
            for start in ["", "EXPLAIN "]:
                statement = f"{start}SELECT count(*) FROM t WHERE WITHIN POLYGON {path}"
                assert await refusal(client, "query", statement=statement)
        statement = "SELECT count(*) FROM t WHERE WITHIN POLYGON 'area.wkt'"
        assert "files cannot be read" in await refusal(client, "query", statement=statement)
        assert "one statement" in await refusal(client, "query", statement="SELECT 1; DROP TABLE t")
        assert "no table" in await refusal(client, "describe_table", table='t"; DROP TABLE t; --')
        with pytest.raises(MCPError):
            await client.read_resource((db.parent / "t.csv").as_uri())

    before = files()
    session(db, steps)
    assert files() == before


def test_results_are_bounded_in_rows_bytes_and_time(db):
    async def steps(client):
        for asked, given in [({}, 100), ({"max_rows": 3}, 3), ({"max_rows": 10**9}, 1000)]:
            found = await result(client, "query", statement="SELECT lon FROM t", **asked)
            assert (len(found["rows"]), found["truncated"]) == (given, True)
        found = await result(client, "query", statement="SELECT lon FROM t LIMIT 100")
        assert (len(found["rows"]), found["truncated"]) == (100, False)
        wide = await result(client, "query", statement="SELECT lpad('', 5000, 'x') AS s FROM t")
        assert wide["truncated"] and 0 < len(json.dumps(wide)) < 70_000

        joins = " ".join(f"JOIN t {alias} USING (year)" for alias in "bcd")
        endless = f"SELECT sum(a.lon * d.lat) FROM t a {joins}"
        assert "limit of 1 s" in await refusal(client, "query", statement=endless)
        assert (await result(client, "query", statement="SELECT 1 AS a"))["rows"] == [{"a": 1}]

    session(db, steps, "--time-limit", "1")


def test_a_missing_database_is_an_error_and_is_not_made(tmp_path):
    command = [LANDQL, "mcp", tmp_path / "absent"]
    done = subprocess.run(command, check=False, capture_output=True, input=b"")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"no database" in done.stderr and not (tmp_path / "absent").exists()
