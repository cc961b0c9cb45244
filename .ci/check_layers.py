"""Fail if a layer reaches up: a crate into one above it, or modules into each other in a circle.

Crates are checked against LAYERS. Within a crate, of two sibling modules at most one may use the
other, directly or by way of others. A module and its parent may use each other, as a folder's
mod.rs is both its interface and the home of what its files share. Uses are found from paths, so
a call of a method, on a type that is defined in the parent, is not one.

Usage: check_layers.py [REPOSITORY]
"""

import graphlib
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# Each crate's folder, with all that it may depend on. docs/architecture.md draws the same.
LAYERS = {
    "core": "",
    "transformer": "",
    "grammar": "core",
    "storage": "core",
    "geo": "core",
    "http": "core",
    "mcp": "grammar",
    "learn": "core geo transformer",
    "engine": "core geo grammar learn storage",
    "formats": "core geo http storage",
    "pictures": "core engine geo learn",
    "explorer": "core pictures",
    ".": "core engine explorer formats geo grammar http learn mcp pictures storage",
    "python": "",
}

# The rules of a recursive-descent parser call each other, as the grammar's do.
RECURSIVE = {("grammar", ("parser",))}

Module = tuple[str, ...]

COMMENT_OR_TEXT = re.compile(
    r'//[^\n]*|r(#+)".*?"\1|"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)\'', re.DOTALL
)
TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)
USE = re.compile(r"\buse ([^;]+);")
INLINE_PATH = re.compile(r"\b(?:crate|super|self)(?:::\w+)+")


def check_crates(root: Path) -> Iterator[str]:
    """Complain of each dependency that LAYERS does not allow."""
    members = tomllib.loads((root / "Cargo.toml").read_text())["workspace"]["members"]
    for folder in [".", *members]:
        if folder == "benches":
            continue
        if folder not in LAYERS:
            yield f"{folder} has no place in LAYERS"
            continue
        manifest = tomllib.loads((root / folder / "Cargo.toml").read_text())
        kinds = ("dependencies", "dev-dependencies", "build-dependencies")
        for name in [name for kind in kinds for name in manifest.get(kind, {})]:
            used = name.removeprefix("landql-")
            if used != name and used not in LAYERS[folder].split():
                yield f"{folder}/Cargo.toml uses {name}, which is not beneath it"


def expand(tree: str) -> Iterator[list[str]]:
    """Give each path of a `use` tree: a::{b, c::d} is a::b and a::c::d."""
    prefix, brace, rest = tree.strip().partition("{")
    if not brace:
        yield prefix.split(" as ")[0].split("::")
        return

    depth = 0
    branch = ""
    for letter in rest.removesuffix("}") + ",":
        if letter == "," and depth == 0:
            if branch.strip():
                yield from expand(prefix + branch.strip())
            branch = ""
        else:
            depth += (letter == "{") - (letter == "}")
            branch += letter


class Crate:
    """A crate's modules, and the paths that each one names."""

    def __init__(self, source: Path) -> None:
        self.paths: dict[Module, list[list[str]]] = {}
        for file in sorted(source.rglob("*.rs")):
            if file.name in ("main.rs", "tests.rs"):
                continue
            module = file.relative_to(source).with_suffix("").parts
            if module[-1] in ("lib", "mod"):
                module = module[:-1]

            code = TESTS.sub("", COMMENT_OR_TEXT.sub("", file.read_text()))
            imported = [path for tree in USE.findall(code) for path in expand(tree)]
            inline = [path.split("::") for path in INLINE_PATH.findall(USE.sub("", code))]
            self.paths[module] = imported + inline

    def resolve(self, start: Module, path: list[str], hops: int = 8) -> Module | None:
        """Find the module that defines what a path names; None if it is another crate's."""
        if path[0] not in ("crate", "self", "super") and (*start, path[0]) not in self.paths:
            return None

        module = start
        for name in path:
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.paths:
                module = (*module, name)
            elif name != "self":
                # An item is where it is defined, and not where it is passed on.
                for passed_on in self.paths[module]:
                    if passed_on[-1] == name and hops > 0:
                        return self.resolve(module, passed_on, hops - 1)
                break
        return module

    def sibling_uses(self) -> dict[Module, dict[str, set[str]]]:
        """For each module, which of its children use which others."""
        graphs: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for user, paths in self.paths.items():
            for path in paths:
                used = self.resolve(user, path) or ()
                for depth, (own, other) in enumerate(zip(user, used, strict=False)):
                    if own != other:
                        graphs[user[:depth]][own].add(other)
                        break
        return graphs


def circles(graph: dict[str, set[str]]) -> Iterator[list[str]]:
    """Give circles until none is left, cutting one edge of each."""
    graph = {name: set(used) for name, used in graph.items()}
    while True:
        try:
            graphlib.TopologicalSorter({name: sorted(graph[name]) for name in graph}).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            graph[circle[-2]].remove(circle[-1])
            yield circle
        else:
            return


def check_modules(root: Path) -> Iterator[str]:
    """Complain of each circle among sibling modules."""
    for folder in LAYERS:
        for parent, graph in Crate(root / folder / "src").sibling_uses().items():
            if (folder, parent) in RECURSIVE:
                continue
            for circle in circles(graph):
                yield f"{Path(folder, 'src', *parent)}: {' uses '.join(circle)}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    complaints = [*check_crates(root), *check_modules(root)]
    if complaints:
        sys.exit("\n".join(complaints))


if __name__ == "__main__":
    main()
