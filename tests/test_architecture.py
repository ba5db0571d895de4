import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tokenwire

SOURCE = Path(tokenwire.__file__).parent
CORE = ["schema", "model", "json", "framing", "assembly", "dialects", "markup", "decoding"]
CORE += ["encoding", "http", "providers", "calls", "tools", "gateway", "conformance"]
LAYERS = [*CORE, "extras", "lazy", "processes", "captures", "drivers", "testing", "cli"]
IO_MODULES = set(
    """anyio asyncio botocore http httpx httpx2 io logging pathlib select selectors socket
    ssl subprocess sys tempfile threading time trio uuid""".split()
)
NOT_IO = [["sys", "float_info"], ["sys", "modules"], ["sys", "stdlib_module_names"]]
IO_CALLS = {"open", "print", "input", "now", "utcnow", "today"}


def nodes(layer):
    for path in (SOURCE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def imports_by_file(layer):
    """Each import in a layer, as its file and the parts of an absolute name."""
    for path, node in nodes(layer):
        if isinstance(node, ast.Import):
            yield from ((path, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(SOURCE.parent).parts[: -node.level] if node.level else ()
            module = [*base, *(node.module.split(".") if node.module else ())]
            yield from ((path, [*module, alias.name]) for alias in node.names)


def imports(layer):
    return [name for _, name in imports_by_file(layer)]


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if (SOURCE / layer).is_dir()])
def test_imports_point_one_way(layer):
    used = {name[1] for name in imports(layer) if name[0] == "tokenwire"}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", CORE)
def test_the_core_has_no_io_and_no_clock(layer):
    assert not {name[0] for name in imports(layer) if name not in NOT_IO} & IO_MODULES
    calls = [node.func for _, node in nodes(layer) if isinstance(node, ast.Call)]
    functions = {call.id for call in calls if isinstance(call, ast.Name)}
    methods = {call.attr for call in calls if isinstance(call, ast.Attribute)}
    assert not (functions | (methods - {"open"})) & IO_CALLS


def test_decoding_loads_no_driver_and_no_request_code():
    code = """
import sys, tokenwire
list(tokenwire.decode("ollama", b'{"message":{"content":"a"},"done":true}'))
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "tokenwire.decoding.decoder" in loaded
    assert not loaded & {
        "asyncio",
        "ssl",
        "httpx",
        "trio",
        "tokenwire.providers",
        "tokenwire.schema",
        "tokenwire.drivers",
        "tokenwire.conformance",
        "tokenwire.dialects.rules",
    }


def dialect_folders():
    return [name.replace("-", "_") for name in tokenwire.dialect_names()]


def test_every_package_has_its_place_among_the_layers():
    packages = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    assert packages - {"_names"} <= set(LAYERS)


@pytest.mark.parametrize("folder", dialect_folders())
def test_no_dialect_imports_another(folder):
    used = {
        name[2] for name in imports(f"dialects/{folder}") if name[:2] == ["tokenwire", "dialects"]
    }
    assert used & set(dialect_folders()) <= {folder}


def test_only_the_registry_imports_a_dialect():
    for layer in LAYERS:
        for path, name in imports_by_file(layer):
            if name[:2] == ["tokenwire", "dialects"] and name[2] in dialect_folders():
                assert path.name == "registry.py" or path.parent.name == name[2]


def test_only_the_decoder_knows_of_the_fast_path():
    users = {
        path.relative_to(SOURCE).as_posix()
        for layer in LAYERS
        for path, name in imports_by_file(layer)
        if "fastpath" in name and "fastpath" not in path.parts
    }
    assert users == {"decoding/decoder.py"}


def test_only_the_fast_path_changes_an_objects_class():
    changers = {
        path.name
        for path, node in nodes("")
        if isinstance(node, ast.Attribute)
        and node.attr == "__class__"
        and isinstance(node.ctx, ast.Store)
    }
    assert changers == {"matcher.py", "template.py"}
