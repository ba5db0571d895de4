"""A vendor's URL, from its data, the settings and the environment."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from ..model.errors import RequestError
from .vendors import Vendor

_url_segment = re.compile(r"[A-Za-z0-9][A-Za-z0-9_:.-]*").fullmatch
_region = re.compile(r"[a-z0-9-]+").fullmatch


def first_set(env: Mapping[str, str], variables: Iterable[str]) -> str | None:
    """The value of the first of these variables that is not blank."""
    values = (env.get(name, "").strip() for name in variables)
    return next(filter(None, values), None)


def base_url_of(
    vendor: Vendor, given: str | None, region: str | None, env: Mapping[str, str]
) -> tuple[str, bool, bool]:
    """The URL, whether the vendor itself serves it, and whether its key may go there."""
    if region is not None and not _region(region):
        raise RequestError(f"{region!r} is not a region")
    default = vendor.region_urls.get(region, vendor.base_url)
    if default and "{region}" in default:
        default = default.replace("{region}", region) if region else None
    from_env = first_set(env, filter(None, [vendor.base_url_variable]))
    if from_env and vendor.default_port and "://" not in from_env:
        host, slash, path = from_env.partition("/")
        port = "" if re.search(r":\d+$", host) else f":{vendor.default_port}"
        if host.startswith(":"):  # a port alone
            host = f"127.0.0.1{host}"
        from_env = f"http://{host}{port}{slash}{path}"
    url = given or from_env or default
    if url is None:
        needed = "a region or a base_url" if vendor.base_url else "a base_url"
        raise RequestError(f"{vendor.name} needs {needed}")
    _check_url(url)
    bare = url.rstrip("/")
    is_default = any(bare == own.rstrip("/") for own in (default, *vendor.other_urls) if own)
    is_from_env = bare == (from_env or "").rstrip("/")
    return url, is_default, is_default or is_from_env


def _check_url(url: str) -> None:
    """The URL may hold a secret, so it stays out of these messages."""
    try:
        parsed = urlsplit(url)
        usable = parsed.scheme in ("http", "https") and parsed.hostname and parsed.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r'[!"$-~]+', url):
        raise RequestError("base_url must be an http:// or https:// URL, in ASCII, with no spaces")
    if "@" in parsed.netloc:
        raise RequestError("base_url may not hold credentials: pass api_key= or headers=")


def prefix_of(
    prefix: str | None,
    base_url: str,
    region: str | None,
    config: Mapping[str, Any],
    env: Mapping[str, str],
) -> str | None:
    """The vendor's prefix, filled in, less what the base URL makes needless."""
    if prefix == "/v1" and base_url.rstrip("/").endswith(("/v1alpha", "/v1beta")):
        return ""  # the caller has chosen another of Google's versions
    if prefix is None or "{project}" not in prefix:
        # Azure's older URLs name a deployment, and have no version prefix.
        return "" if "/openai/deployments/" in base_url else prefix
    publisher = prefix.rpartition("{region}")[2]
    if "/projects/" in base_url:
        return publisher
    if base_url.rstrip("/").endswith(("/v1", "/v1beta1")):  # the caller has chosen the version
        prefix = prefix[prefix.index("/projects/") :]
    variables = ["ANTHROPIC_VERTEX_PROJECT_ID"] if prefix.endswith("/anthropic") else []
    project = config.get("project") or first_set(env, [*variables, "GOOGLE_CLOUD_PROJECT"])
    if not project:
        if config.get("base_url") or config.get("api_key"):
            # Express mode, or a gateway that knows the project.
            return prefix.partition("/projects/")[0] + publisher
        raise RequestError("vertex needs project=, or GOOGLE_CLOUD_PROJECT")
    if not _url_segment(project):
        raise RequestError(f"{project!r} is not a project id")
    return prefix.format(project=project, region=region or "global")
