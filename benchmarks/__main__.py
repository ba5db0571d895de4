"""python -m benchmarks [SUITE ...] [--quick] [--write]"""

import argparse
import importlib
import importlib.metadata
import os
import platform
import re
import sys
import textwrap
import time
from pathlib import Path

from .chart import Chart
from .report import Target, target_table
from .timing import FULL, QUICK

SUITES = """traffic decode shapes worst requests drivers loop partial markup translate gateway cli
    replay""".split()
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


def processor():
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return named[1] if named else platform.machine()


def version(package):
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def conditions(suite, effort):
    packages = ", ".join(f"{name} {version(name)}" for name in ("msgspec", *suite.PACKAGES))
    return textwrap.fill(
        f"{'A quick run' if effort.quick else 'Measured'} on {processor()}, {os.cpu_count()} "
        f"cores, {platform.system()}, Python {platform.python_version()}, with {packages}.",
        100,
        break_on_hyphens=False,
    )


def replace_section(page, name, text):
    before, opening, rest = page.partition(f"<!-- figures: {name} -->\n")
    _, closing, after = rest.partition("<!-- end of figures -->")
    if not closing:
        raise ValueError(f"the page has no markers for {name}")
    return f"{before}{opening}{text}\n{closing}{after}"


def run_suite(name, effort, write):
    suite = importlib.import_module(f".suites.{name}", __package__)
    print(f"## {name}\n", flush=True)
    tables, targets = [], []
    for result in suite.run(effort):
        if isinstance(result, Target):
            targets.append(result)
        elif not isinstance(result, Chart):
            tables.append(result)
            print(result, end="\n\n", flush=True)
        elif write:
            PAGE.with_suffix(".svg").write_text(result.svg(), encoding="utf-8")
    summary, footer = target_table(targets), conditions(suite, effort)
    print(summary, footer, sep="\n\n", end="\n\n", flush=True)
    if write:
        text = "\n\n".join(map(str, [summary, *tables, footer]))
        page = replace_section(PAGE.read_text(encoding="utf-8"), name, text)
        PAGE.write_text(page, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description="Times tokenwire.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)}")
    parser.add_argument("--quick", action="store_true", help="fewer rounds and smaller inputs")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    for name in options.suites or SUITES:
        start = time.monotonic()
        run_suite(name, QUICK if options.quick else FULL, options.write)
        print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)


if __name__ == "__main__":
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    main()
