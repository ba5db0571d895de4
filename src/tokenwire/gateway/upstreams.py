"""Which provider serves the model that a client names."""

import attrs

from ..dialects.registry import dialect_named
from ..providers.provider import Provider
from ..providers.routing import Router


class Upstreams:
    """One provider, or those that a router was given.

    A router's built-in providers are not among them, or a client could spend any key that happens
    to be in the gateway's environment.
    """

    def __init__(self, given: Provider | Router) -> None:
        if not isinstance(given, Provider | Router):
            raise TypeError("a gateway takes a Provider or a Router")
        self._is_routed = isinstance(given, Router)
        self._providers = given.providers if isinstance(given, Router) else (given,)

    def model_names(self) -> list[str]:
        """The names for a model list. A provider with no model of its own adds none."""
        named = [provider for provider in self._providers if provider.model]
        return [f"{p.name}/{p.model}" if self._is_routed else str(p.model) for p in named]

    def serving(self, model: str | None) -> Provider | None:
        """The provider for a client's model, with the model to ask it for."""
        found = self._routed(model or "") if self._is_routed else (self._providers[0], model)
        if found is None:
            return None
        provider, model = found
        if not self._is_routed:
            model = provider.model or model  # agents ask for their own vendor's models by name
        return attrs.evolve(provider, model=model, unsupported="drop")

    def signers_in(self, family: str) -> set[str]:
        """The owners whose own signatures a client of this dialect family could be given."""
        return {p.owner for p in self._providers if dialect_named(p.dialect).family == family}

    def _routed(self, name: str) -> tuple[Provider, str | None] | None:
        label, _, model = name.partition("/")
        for provider in self._providers:
            if provider.name == label:
                return provider, model or provider.model
        return next(((p, name) for p in self._providers if p.model == name), None)
