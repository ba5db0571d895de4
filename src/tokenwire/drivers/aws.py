"""Signature Version 4 for Bedrock, by botocore. It reads the clock, so it is not in the core."""

from typing import Any

import attrs

from ..extras import needs_extra
from ..model.errors import RequestError
from ..model.http import HTTPRequest, RequestHeaders
from ..providers.provider import CredentialUnavailable

with needs_extra("aws"):
    import botocore.auth
    import botocore.awsrequest
    import botocore.exceptions
    import botocore.session

__all__ = ["SigV4"]


class SigV4:
    """Signs requests for Bedrock. Give it to `~tokenwire.provider` as `signer`.

    Args:
        region: The region to sign for.
        credentials: botocore's. By default they come from its usual chain, which may block on files
            or the network, both now and whenever temporary ones are refreshed.
        service: The signing name, which for Mantle is "bedrock-mantle".

    Raises:
        RequestError: botocore found no credentials.
    """

    def __init__(self, region: str, credentials: Any = None, *, service: str = "bedrock") -> None:
        self._service = service
        self._region = region
        self._credentials = credentials or botocore.session.get_session().get_credentials()
        if self._credentials is None:
            raise RequestError("botocore found no AWS credentials")

    def __call__(self, request: HTTPRequest) -> HTTPRequest:
        """Return the request signed. Raises `RequestError` if the credentials cannot be renewed."""
        signed = botocore.awsrequest.AWSRequest(
            request.method, request.url, dict(request.headers), request.body
        )
        try:
            frozen = self._credentials.get_frozen_credentials()
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError) as error:
            reason = f"botocore could not refresh the AWS credentials: {error}"
            raise CredentialUnavailable(reason) from None
        botocore.auth.SigV4Auth(frozen, self._service, self._region).add_auth(signed)
        headers = RequestHeaders({name.lower(): value for name, value in signed.headers.items()})
        return attrs.evolve(request, headers=headers)
