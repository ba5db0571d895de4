"""Content parts, reduced to what every vendor takes."""

import base64
import re
from collections.abc import Sequence

from ...model.blocks import Content, Image, Resource, Text
from ...model.errors import RequestError
from .steps import Answer, UserStep

EMPTY_RESULT = "(no output)"
_is_textual = re.compile(r"text/|application/(.+\+)?(json|xml|yaml|javascript)\b").match


def simplified(part: Content) -> Content:
    """An image that came as a resource as an `Image`, and text or a mere link as `Text`."""
    if type(part) is Text or not isinstance(part, Resource):
        return part
    media_type = part.media_type or ""
    if part.text is None and media_type.startswith("image/") and (part.data or is_fetchable(part)):
        url = None if part.data else part.uri
        return Image(data=part.data, media_type=media_type, url=url, cache=part.cache)
    text = resource_text(part)
    # A link to a page is something to mention. A link to a PDF or the like is a file to read.
    is_file = is_fetchable(part) and media_type and not _is_textual(media_type)
    if text is None and (part.data is not None or is_file):
        return part
    labels = {"uri": part.uri, "name": part.name}
    opening = "".join(f' {key}="{_quoted(value)}"' for key, value in labels.items() if value)
    if text is None:
        return Text(f"<resource{opening}/>", cache=part.cache)
    return Text(f"<resource{opening}>\n{text}\n</resource>", cache=part.cache)


def resource_text(part: Resource) -> str | None:
    """A resource's text, decoded from its data if that is of a textual type, or `None`."""
    if part.text is None and part.data is not None and _is_textual(part.media_type or ""):
        try:
            return base64.b64decode(part.data).decode()
        except ValueError as error:
            raise RequestError(
                f"a {part.media_type} resource is not base64 of UTF-8: {error}"
            ) from None
    return part.text


def is_fetchable(part: Resource) -> bool:
    """Whether a vendor could fetch the resource by its URI."""
    return (part.uri or "").startswith(("https://", "http://", "gs://", "s3://"))


def split_text(parts: Sequence[Content]) -> tuple[str, list[Content]]:
    """All the text as one string, and the parts that are not text."""
    if len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text, []
    simple = [simplified(part) for part in parts]
    text = "\n".join([part.text for part in simple if isinstance(part, Text)])
    return text, [part for part in simple if not isinstance(part, Text)]


def result_text(answer: Answer) -> tuple[str, list[Content]]:
    """`split_text` for a dialect whose results have no error flag, and may not be empty."""
    text, media = split_text(answer.parts)
    text = text or ("(see the attached content)" if media else EMPTY_RESULT)
    return (f"Error: {text}" if answer.is_error else text), media


def fits_result(part: Content, answer: Answer) -> bool:
    """Claude takes only text in an error result."""
    return not answer.is_error or isinstance(part, Text)


def after_results(step: UserStep) -> Sequence[Content]:
    """A step's own parts, and then any that did not fit in its results."""
    parts = step.parts
    for answer in step.answers:
        if answer.is_error:
            parts = [*parts, *(part for part in answer.parts if not fits_result(part, answer))]
    return parts


def file_name(part: Resource) -> str:
    """A name for a document, where the vendor demands one."""
    subtype = (part.media_type or "").rpartition("/")[2]
    return part.name or (part.uri or "").rpartition("/")[2] or f"document.{subtype}"


def _quoted(value: str) -> str:
    return value.replace('"', "&quot;")
