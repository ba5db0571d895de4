"""python -m benchmarks [SUITE ...] [--quick] [--write]"""

import argparse
import importlib
import importlib.metadata
import os
import platform
import re
import sys
import time
from pathlib import Path

from .chart import Chart
from .page import conditions, with_figures
from .report import Target, target_table
from .timing import FULL, QUICK

SUITES = """traffic decode shapes worst requests drivers loop answers partial markup translate
    gateway cli replay""".split()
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


def machine(effort):
    return (
        f"{'A quick run' if effort.quick else 'Measured'} on {processor()}, {os.cpu_count()} "
        f"cores, {platform.system()}, Python {platform.python_version()}"
    )


def run_suite(name, effort, write):
    suite = importlib.import_module(f".suites.{name}", __package__)
    print(f"## {name}\n\n{suite.__doc__}", flush=True)
    targets = []
    for result in suite.run(effort):
        if isinstance(result, Target):
            targets.append(result)
        elif not isinstance(result, Chart):
            print(result, end="\n\n", flush=True)
        elif write:
            PAGE.with_suffix(".svg").write_text(result.svg(), encoding="utf-8")
    versions = {package: version(package) for package in ("msgspec", *suite.PACKAGES)}
    footer = conditions(machine(effort), versions)
    print(target_table(targets), footer, sep="\n\n", end="\n\n", flush=True)
    if write:
        page = PAGE.read_text(encoding="utf-8")
        page = with_figures(page, SUITES, name, targets, machine(effort), versions)
        PAGE.write_text(page, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Times tokenwire.",
        epilog='In the tables, "stopped" is a run that was ended after a time limit (2 s unless '
        'the suite says otherwise), and "-" is a contender that does not apply, is not installed, '
        "or was stopped at a smaller size.",
    )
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
