"""The providers that a call may go to, and when it gives up on one for the next."""

import attrs

from ..decoding.decoder import Decoder, DecoderOptions, Headers
from ..markup.parser import Markup
from ..model.errors import ErrorKind, LimitError, ProviderError, RequestError, StreamError
from ..model.http import without_credentials, without_secret_headers
from ..model.request import Request
from ..providers.provider import Provider
from .tool_names import with_accepted_names

_NO_MARKUP = Markup("none")
_REQUESTS_OWN_FAULTS = (
    ErrorKind.INVALID_REQUEST,
    ErrorKind.CONTEXT_OVERFLOW,
    ErrorKind.CONTENT_FILTER,
)


class Destination:
    """One provider, with the request and the way of decoding that suit it."""

    def __init__(self, provider: Provider, request: Request, options: DecoderOptions) -> None:
        self.provider = provider
        self.model = request.model or provider.model
        self.request, self.tool_names = with_accepted_names(
            request, provider.vendor.quirks.tool_name
        )
        markup = options.get("markup") or provider.markup
        if markup is None and request.tools:
            markup = _NO_MARKUP  # so that a call that is left in the text still gets a note
        self._options = options | DecoderOptions(markup=markup and markup.for_request(self.request))

    def decoder(self, status: int, headers: Headers) -> Decoder:
        """A decoder for one of its responses."""
        return Decoder(
            self.provider.dialect,
            status=status,
            headers=headers,
            provider=self.provider.owner,
            tool_names=self.tool_names,
            **self._options,
        )


def for_fallback(request: Request, first: Provider, fallback: Provider) -> Request:
    """The request without what was meant for the first provider: its model and its credentials.

    Raises `RequestError` if it has fields that only the first provider's dialect understands.
    """
    headers = without_secret_headers(request.extra_headers or {})
    body = request.extra_body and without_credentials(request.extra_body)
    if body and fallback.dialect != first.dialect:
        # They may hold half of the conversation, as `previous_response_id` does.
        if fallback.unsupported != "drop":
            raise RequestError(f"extra_body is for {first.dialect}: give it unsupported='drop'")
        body = None
    model = fallback.model or request.model
    return attrs.evolve(request, model=model, extra_headers=headers, extra_body=body)


def is_providers_fault(error: StreamError) -> bool:
    """Whether another provider could do better with the same request."""
    if isinstance(error, ProviderError):
        return error.kind not in _REQUESTS_OWN_FAULTS
    return not isinstance(error, LimitError)
