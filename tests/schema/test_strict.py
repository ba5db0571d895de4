"""Generated output schemas, beside what the vendors' own SDKs send for the same models."""

import datetime
import enum
import json
from typing import Annotated, Any, Literal

import anthropic
import jsonschema
import pytest
from openai.lib._pydantic import to_strict_json_schema
from pydantic import BaseModel, Field

from tests.support.building import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    EACH_DIALECT,
    GEMINI,
    INTERACTIONS,
    OLLAMA,
    OPENROUTER,
    RESPONSES,
)
from tokenwire import (
    Message,
    OutputError,
    Request,
    RequestError,
    StopReason,
    Text,
    from_json,
    to_json,
    user,
)


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    size: Size = Field(description="When grown")


class Owner(BaseModel):
    """Someone with pets."""

    name: str = Field(pattern="^[A-Z][a-z]+$")
    born: datetime.date
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(
        min_length=1, max_length=3
    )
    friend: Dog = Field(description="The best one")
    floor: int = 0
    note: str | None = None


class Awkward(BaseModel):
    title: str = Field(min_length=2, pattern=r"\d")
    default: tuple[int, str]
    properties: set[int] = Field(default_factory=set)
    enum: Literal["a", 1, True, None]
    ratio: float = Field(gt=0, multiple_of=0.5)


class Node(BaseModel):
    children: list["Node"]


class Chain(BaseModel):
    next: "Chain | None" = None


AWKWARD = {"title": "a1", "default": [1, "a"], "properties": [1], "enum": None, "ratio": 1.5}
COMMON = set("type properties required additionalProperties items anyOf enum description".split())
COMMON |= {"$ref", "$defs", "format", "minItems"}
BOUNDS = {"minimum", "maximum", "maxItems"}
OPENAI = COMMON | BOUNDS | {"exclusiveMinimum", "multipleOf", "pattern"}
DOCUMENTED = {
    "openai-chat": OPENAI,
    "openai-responses": OPENAI,
    "anthropic": COMMON,
    "bedrock": COMMON,
    "gemini": COMMON | BOUNDS | {"prefixItems"},
    "gemini-interactions": COMMON | BOUNDS | {"prefixItems"},
    "cohere": COMMON - {"format", "minItems"},
    "ollama": COMMON | BOUNDS | {"prefixItems", "pattern", "minLength", "exclusiveMinimum"},
}


def sent(place, output):
    body = place.body(user("Hi"), output=output)
    match place.dialect:
        case "openai-chat":
            return body["response_format"]["json_schema"]["schema"]
        case "openai-responses":
            return body["text"]["format"]["schema"]
        case "anthropic":
            return body["output_config"]["format"]["schema"]
        case "bedrock":
            return json.loads(
                body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]
            )
        case "gemini":
            return body["generationConfig"]["responseJsonSchema"]
        case "gemini-interactions":
            return body["response_format"]["schema"]
        case "cohere":
            return body["response_format"]["json_schema"]
    return body["format"]


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += schema.get("anyOf", []) + schema.get("prefixItems", [])
    for child in [*inner, schema["items"]] if "items" in schema else inner:
        yield from subschemas(child)


def demands(schema, root=None):
    """What a schema enforces, whatever its annotations and however it uses references."""
    root = root or schema
    if "$ref" in schema:
        return demands(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema or "enum" in schema:
        return schema.get("enum") or [schema["const"]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        choices = [demands(choice, root) for choice in choices]
        return choices[0] if len(choices) == 1 else choices
    kept = {
        k: v for k, v in schema.items() if k not in ("title", "description", "default", "$defs")
    }
    if "items" in kept:
        kept["items"] = demands(kept["items"], root)
    if "properties" in kept:
        kept["properties"] = {k: demands(v, root) for k, v in kept["properties"].items()}
        kept.setdefault("additionalProperties", False)
    return kept


def answer(data):
    return Message(blocks=(Text(json.dumps(data)),), stop_reason=StopReason.STOP)


@pytest.mark.parametrize(
    ("place", "official"),
    [
        (CHAT, to_strict_json_schema),
        (RESPONSES, to_strict_json_schema),
        (ANTHROPIC, anthropic.transform_schema),
        (BEDROCK, anthropic.transform_schema),
        (OLLAMA, lambda model: model.model_json_schema()),
    ],
)
def test_we_demand_what_the_official_sdk_does(place, official):
    assert demands(sent(place, Owner)) == demands(official(Owner))


@pytest.mark.parametrize("place", EACH_DIALECT)
@pytest.mark.parametrize("output", [Owner, Awkward, list[Cat], Cat | Dog | None, Size])
def test_only_documented_keywords_are_sent(place, output):
    schema = sent(place, output)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object"
    for own in subschemas(schema):
        assert own.keys() <= DOCUMENTED[place.dialect]
        assert "$ref" not in own or len(own) == 1
        assert "anyOf" not in own or own.keys() <= {"anyOf", "description"}
        if own.get("type") == "object":
            assert own["additionalProperties"] is False
            assert place.vendor != "openai" or own["required"] == list(own["properties"])


@pytest.mark.parametrize("place", EACH_DIALECT)
def test_a_right_answer_is_still_allowed(place):
    jsonschema.validate(AWKWARD, sent(place, Awkward))


def test_openai_is_asked_to_be_strict_and_null_stands_for_a_default():
    assert CHAT.body(user("Hi"), output=Awkward)["response_format"]["json_schema"]["strict"]
    data = AWKWARD | {"properties": None}
    jsonschema.validate(data, sent(CHAT, Awkward))
    assert answer(data).parse(Awkward).properties == set()


@pytest.mark.parametrize("place", [ANTHROPIC, OPENROUTER, CHAT.using("ft:gpt-4o:org::1")])
def test_a_constraint_that_cannot_be_sent_is_described_and_then_checked(place):
    lives = sent(place, Cat)["properties"]["lives"]
    assert lives == {"type": "integer", "description": "maximum: 9, minimum: 1"}
    with pytest.raises(OutputError, match=r"\$\.lives"):
        answer({"kind": "cat", "lives": 10}).parse(Cat)


@pytest.mark.parametrize(
    ("output", "takers", "words"),
    [
        (Node, [CHAT, RESPONSES, OLLAMA], "recursion.*as in Node"),
        (Chain, [CHAT, RESPONSES, OLLAMA, GEMINI, INTERACTIONS], "recursion"),
        (dict[str, int], [OLLAMA, GEMINI, INTERACTIONS], "a dict with keys"),
        (list[Any], [OLLAMA, GEMINI, INTERACTIONS], r"any type, as in value\[\]"),
    ],
)
def test_what_cannot_be_expressed_is_refused(output, takers, words):
    for place in EACH_DIALECT:
        if place in takers:
            jsonschema.Draft202012Validator.check_schema(sent(place, output))
        else:
            with pytest.raises(RequestError, match=words):
                sent(place, output)


def test_a_count_too_large_for_a_grammar_is_only_described():
    long = Annotated[str, Field(min_length=2, max_length=5000, pattern="^a{1,5000}$")]
    assert sent(OLLAMA, long)["properties"]["value"].keys() == {"type", "minLength", "description"}


@pytest.mark.parametrize("place", EACH_DIALECT)
def test_a_schema_given_as_a_dict_is_untouched(place):
    assert sent(place, Owner.model_json_schema()) == Owner.model_json_schema()


@pytest.mark.parametrize("place", EACH_DIALECT)
def test_a_saved_request_builds_the_same(place):
    request = Request(messages=[user("Hi")], output=Owner)
    loaded = from_json(json.dumps(to_json(request)))
    assert place.send(request) == place.send(loaded)
    assert loaded == request
