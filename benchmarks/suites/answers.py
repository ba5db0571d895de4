"""Asking for an answer of a type, and getting it as an object.

A whole call is timed on a mock transport, from the type to the checked object: the openai SDK's
`chat.completions.parse` beside our httpx client and `Message.parse`. The SDK takes only a pydantic
model. "pydantic alone" is `model_validate_json` on the answer's text, which is written in Rust, and
which we too call for a pydantic model.
"""

import dataclasses
from typing import Literal

import httpx2
import openai
import orjson
import pydantic

from tokenwire import Request, assistant, encode, provider, user
from tokenwire.drivers.httpx import Client

from ..report import Table, Target, figure
from ..sdks import KEY, URL
from ..streams import words
from ..timing import plain, race

PACKAGES = ("openai", "pydantic", "httpx2")
MODEL = "gpt-4o"
SDK_CALL, OUR_CALL, WITH_DATACLASS = "openai SDK", "tokenwire", "with a dataclass"
PYDANTIC, PARSE = "pydantic alone", "`parse` alone"


class Item(pydantic.BaseModel):
    name: str
    price: float
    tags: list[str]
    kind: Literal["book", "film"]
    note: str | None = None


class Order(pydantic.BaseModel):
    items: list[Item]


@dataclasses.dataclass
class PlainItem:
    name: str
    price: float
    tags: list[str]
    kind: Literal["book", "film"]
    note: str | None = None


@dataclasses.dataclass
class PlainOrder:
    items: list[PlainItem]


def contenders(count):
    names = words(count)
    items = [
        {"name": name, "price": 1.5, "tags": ["new"], "kind": "book", "note": None}
        for name in names
    ]
    text = orjson.dumps({"items": items}).decode()
    body = encode("openai-chat", assistant(text), stream=False)

    def http():
        headers = {"content-type": "application/json"}
        transport = httpx2.MockTransport(
            lambda _: httpx2.Response(200, headers=headers, content=body)
        )
        return httpx2.Client(transport=transport)

    sdk = openai.OpenAI(base_url=URL, api_key=KEY, http_client=http())
    client = Client(
        provider(f"openai/{MODEL}", dialect="openai-chat", base_url=URL, api_key=KEY, env={}),
        client=http(),
    )

    def theirs():
        messages = [{"role": "user", "content": "Go"}]
        reply = sdk.chat.completions.parse(model=MODEL, messages=messages, response_format=Order)
        return reply.choices[0].message.parsed

    def ask(output):
        return client.complete(Request(messages=[user("Go")], output=output), stream=False)

    message = ask(Order)
    ways = {
        SDK_CALL: theirs,
        OUR_CALL: lambda: ask(Order).parse(Order),
        WITH_DATACLASS: lambda: ask(PlainOrder).parse(PlainOrder),
        PYDANTIC: lambda: Order.model_validate_json(text),
        PARSE: lambda: message.parse(Order),
    }
    return {
        name: plain(way, names, read=lambda order: [item.name for item in order.items])
        for name, way in ways.items()
    }


def run(effort):
    columns = [SDK_CALL, OUR_CALL, WITH_DATACLASS, PYDANTIC, PARSE]
    table, ratios = Table("Microseconds an answer:", ["Items", *columns]), {}
    for count in (1, 30, 1000):
        took = race(contenders(count), effort)
        table.rows.append([f"{count:,}", *(figure(took[column], 1e6) for column in columns)])
        ratios[f"a list of {count:,}"] = took[SDK_CALL] / took[OUR_CALL]
    yield table
    yield Target("openai SDK / tokenwire, a whole call", ratios, goal=2)
