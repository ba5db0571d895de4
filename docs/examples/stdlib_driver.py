"""Drives `Call`, with its retries and deadlines, on the standard library's HTTP client.

Iterate over `drive(Call(provider, request))` for the events, and then ask the call for its result.
"""

import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from tokenwire import Close, Read, Send, Stop, Wait

now = time.monotonic


def seconds_until(deadline):
    return max(deadline - now(), 0.001)


def drive(call):
    """Yield the call's events."""
    while True:
        action = call.next_action(now())
        events = []
        try:
            match action:
                case Send(request=http, connect_by=connect_by, deadline=deadline):
                    url, sock, response = urlsplit(http.url), None, None
                    kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
                    link = kind(url.netloc, timeout=seconds_until(connect_by))
                    link.connect()
                    sock = link.sock
                    sock.settimeout(seconds_until(deadline))
                    link.request(http.method, f"{url.path}?{url.query}", http.body, http.headers)
                    response = link.getresponse()
                    events = call.response(response.status, response.getheaders(), now())
                case Read() if response.isclosed():
                    events = call.eof(now())
                case Read(deadline=deadline):
                    sock.settimeout(seconds_until(deadline))
                    events = call.data(response.read1(), now())
                case Close():
                    link.close()
                    if response:
                        response.close()
                case Wait(until=until):
                    time.sleep(seconds_until(until))
                case Stop():
                    return
        except TimeoutError:
            events = call.timeout(now(), connecting=sock is None)
        except (OSError, HTTPException) as error:
            events = call.failure(error, now())
        yield from events
