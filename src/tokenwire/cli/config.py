"""A file of providers, for `tokenwire proxy`."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from ..providers.routing import Router
from .exits import UsageError

CONFIG_SUFFIXES = (".toml", ".json")


def router_from(path: str) -> Router:
    """The providers in a file: a list of `Router`'s mappings, alone or under "providers".

    A mapping may have `api_key_env`, the name of a variable, to keep its key out of the file.
    """
    parse = tomllib.loads if path.lower().endswith(".toml") else json.loads
    try:
        data = parse(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} cannot be read: {error}") from None
    configs = data.get("providers") if isinstance(data, dict) else data
    if not (isinstance(configs, list) and configs and all(isinstance(c, dict) for c in configs)):
        raise UsageError(f'{path} must have a list of providers, under "providers"')
    return Router([_with_key(config) for config in configs])


def _with_key(config: dict[str, Any]) -> dict[str, Any]:
    variable = config.pop("api_key_env", None)
    if variable is None:
        return config
    key = os.environ.get(str(variable), "").strip()
    if not key:
        # The name stays out of the message, in case the key itself was given by mistake.
        raise UsageError(f"the variable that {config.get('name')}'s api_key_env names is not set")
    return config | {"api_key": key}
