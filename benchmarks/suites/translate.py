"""Translating one dialect's bytes into another's.

Bytes to bytes, and the output is decoded to check it. The peers work on parsed JSON, so orjson
reads and writes it for them, with no SSE parser. llm-rosetta runs its stream processor. litellm
runs only its converters between OpenAI Chat and Anthropic, without its client, logging or proxy.
Neither has its set-up timed, and `Translator` has.
"""

import importlib.util

import orjson

from tokenwire import Decoder, Translator

from .. import readers, sdks, streams
from ..report import Table, Target, figure, times
from ..timing import Contender, plain, race

PACKAGES = ("llm-rosetta", "litellm", "orjson")
OURS, DECODING, ROSETTA, LITELLM = "Translator", "decoding alone", "llm-rosetta", "litellm"
PAIRS = [
    ("openai-chat", "anthropic"),
    ("anthropic", "openai-chat"),
    ("openai-chat", "openai-responses"),
    ("openai-responses", "anthropic"),
    ("gemini", "openai-chat"),
    ("ollama", "anthropic"),
    ("bedrock", "openai-chat"),
    ("anthropic", "gemini"),
    ("anthropic", "ollama"),
    ("anthropic", "bedrock"),
]
ROSETTA_NAMES = {
    "openai-chat": "openai_chat",
    "anthropic": "anthropic",
    "openai-responses": "openai_responses",
    "gemini": "google",
}
DONE = b"data: [DONE]\n\n"


def translated(source, target, frames):
    translator = Translator(source, target)
    return [*map(translator.feed, frames), translator.finish()]


def payloads(frames):
    """The peers take parsed JSON, and get it in the cheapest way: each chunk is one whole event."""
    for frame in frames:
        if (start := frame.find(b"data: {")) >= 0:
            yield orjson.loads(frame[start + 6 :])


def with_rosetta(source, target, frames):
    from llm_rosetta.pipeline import ConversionPipeline

    pipeline = ConversionPipeline(ROSETTA_NAMES[target], ROSETTA_NAMES[source])
    request = {"model": "model", "stream": True, **sdks.GREETINGS[target]}
    if target == "gemini":
        request["contents"] = [{"role": "user", "parts": [{"text": "Hi"}]}]
    pipeline.convert_request(request)
    process = pipeline.create_stream_processor().process_chunk

    def work():
        events = (event for payload in payloads(frames) for event in process(payload))
        if target in ("anthropic", "openai-responses"):
            return [
                b"event: %b\ndata: %b\n\n" % (e["type"].encode(), orjson.dumps(e)) for e in events
            ]
        return [b"data: %b\n\n" % orjson.dumps(event) for event in events]

    return work


def litellm_to_anthropic(frames):
    from litellm.llms.anthropic.messages.adapters.streaming_iterator import AnthropicStreamWrapper
    from litellm.types.utils import ModelResponseStream

    chunks = (ModelResponseStream(**payload) for payload in payloads(frames))
    wrapper = AnthropicStreamWrapper(chunks, model="model")
    return lambda: list(wrapper.anthropic_sse_wrapper())


def litellm_from_anthropic(frames):
    from litellm.llms.anthropic.chat.handler import ModelResponseIterator

    parse = ModelResponseIterator(iter(()), sync_stream=True).chunk_parser

    def work():
        lines = (parse(payload).model_dump_json(exclude_none=True) for payload in payloads(frames))
        return [*(f"data: {line}\n\n".encode() for line in lines), DONE]

    return work


LITELLM_PAIRS = {PAIRS[0]: litellm_to_anthropic, PAIRS[1]: litellm_from_anthropic}


def contenders(stream, target):
    source, frames = stream.dialect, stream.frames

    def read(written):
        return streams.content_of(readers.with_decoder(target, written))

    def read_content(written):
        """llm-rosetta writes no ending if its source has no usage, and that is let pass."""
        decoder = Decoder(target)
        decoder.feed(b"".join(written))
        decoder.finish()
        return streams.content_of(decoder.partial)

    found = {
        OURS: plain(lambda: translated(source, target, frames), stream.content, read=read),
        DECODING: readers.ours(stream, frames),
    }
    if importlib.util.find_spec("llm_rosetta") and {source, target} <= ROSETTA_NAMES.keys():
        found[ROSETTA] = Contender(
            lambda: with_rosetta(source, target, frames), stream.content, read_content
        )
    if importlib.util.find_spec("litellm") and (prepare := LITELLM_PAIRS.get((source, target))):
        found[LITELLM] = Contender(lambda: prepare(frames), stream.content, read)
    return found


def inputs(source, quick):
    size = 300 if quick else 1000
    yield streams.generated(source, [streams.prose(source, size)], "text")
    if source in ("openai-chat", "anthropic"):
        yield streams.generated(source, [streams.call(size // 5, n) for n in range(5)], "5 calls")
    # llm-rosetta drops some vendors' reasoning, so the recording is one without any.
    yield from [real for real in streams.recorded(source) if not real.content[1]][:1]


def run(effort):
    columns = [OURS, DECODING, ROSETTA, LITELLM]
    header = ["From and to", "Stream", *columns, "over decoding"]
    table = Table("Microseconds a source event, one event a chunk:", header, labels=2)
    overhead, against = {}, {ROSETTA: {}, LITELLM: {}}
    for source, target in PAIRS:
        for stream in inputs(source, effort.quick):
            took = race(contenders(stream, target), effort)
            pair = f"{source} to {target}"
            label = f"{pair}, {stream.name}"
            overhead[label] = took[OURS] / took[DECODING]
            for peer in against.keys() & took.keys():
                against[peer][label] = took[peer] / took[OURS]
            cells = [figure(took.get(name), 1e6 / len(stream.frames)) for name in columns]
            table.rows.append([pair, stream.name, *cells, times(overhead[label])])
    yield table
    yield Target("Translator / decoding alone", overhead, floor=2.5, at_most=True)
    yield Target("llm-rosetta / Translator", against[ROSETTA], floor=2)
    yield Target("litellm / Translator", against[LITELLM], floor=10)
