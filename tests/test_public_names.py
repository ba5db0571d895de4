"""The API reference is the list of public names, so none can come or go without a change there."""

import importlib
import pkgutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import tokenwire
import tokenwire.drivers
from tests.support.reference import public_names

ROOT = Path(__file__).parent.parent
REFERENCE = public_names()


@pytest.mark.parametrize("module", REFERENCE)
def test_a_module_exports_what_the_reference_lists(module):
    loaded = importlib.import_module(module)
    assert sorted(loaded.__all__) == sorted(REFERENCE[module])
    assert set(loaded.__all__) <= set(dir(loaded))
    assert all(hasattr(loaded, name) for name in loaded.__all__)


def test_the_reference_has_every_public_module():
    drivers = [found.name for found in pkgutil.iter_modules(tokenwire.drivers.__path__)]
    modules = ["captures", "conformance", "extend", "testing", "testing.strategies"]
    modules += [f"drivers.{name}" for name in drivers if not name.startswith("_")]
    assert set(REFERENCE) == {"tokenwire", *(f"tokenwire.{module}" for module in modules)}


def test_a_misspelt_name_is_an_import_error():
    with pytest.raises(ImportError, match="Decodr"):
        from tokenwire import Decodr  # noqa: F401


def test_the_build_takes_its_version_from_the_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    source = (ROOT / settings["tool"]["hatch"]["version"]["path"]).read_text(encoding="utf-8")
    assert "version" not in settings["project"]
    assert f'\n__version__ = "{tokenwire.__version__}"' in source


def test_user_code_passes_a_strict_type_check():
    command = [sys.executable, "-m", "mypy", "--strict", "tests/typing/user_code.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
