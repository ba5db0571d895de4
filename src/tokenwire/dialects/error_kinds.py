"""Which kind an error is, which decides whether a caller retries, shortens its prompt or stops.

Gateways pass one vendor's errors on in another's dialect, so all dialects share these tables.
Codes are trusted first, then the status, then the wording. But vendors use a few of their codes
and statuses for several things, and there the wording may correct them.
"""

import re
from collections.abc import Mapping
from typing import Any

from ..model.errors import ErrorKind

# Patterns for a whole code, spelled without case, punctuation or an "Exception" or "Error" suffix.
# Earlier rows win.
_CODES = {
    ErrorKind.QUOTA_EXHAUSTED: r""".*(quota|credits?|balance|usage|budget)(exhausted|depleted)
        | insufficient.*(quota|balance|credits?|funds)
        | (?!concurren).*(usage|spend|cost|billinghard)limit.*
        | billing | billingnotactive | exceededcurrentquota | (service|account)?quotaexceeded
        | budgetexceeded | arrearage | .*billoverdue | commoditynotpurchased | .*freetieronly""",
    ErrorKind.CONTEXT_OVERFLOW: r"""(model)?context(length|window)exceeded | exceedcontextsize
        | prompttoolong | toomanyprompttokens | modelmaxprompttokensexceeded | contextoverflow""",
    ErrorKind.CONTENT_FILTER: r"""contentfilter | .*policyviolation | .*(bio|cyber)policy
        | moderationblocked | datainspectionfailed | contentblocked | blocklist | spii | language
        | (image)?(safety|recitation|prohibitedcontent)""",
    ErrorKind.AUTH: r"""(invalid)?authentication | permission(denied)? | invalidapikey
        | apikeyinvalid | unauthenticated | accessdenied | unrecognizedclient | expiredtoken
        | invalidsignature | unauthorized | forbidden | auth""",
    ErrorKind.OVERLOADED: r"""(serveris|engine)?overloaded | (service)?unavailable | modelnotready
        | .*capacityexhausted | queueexceeded""",
    ErrorKind.RATE_LIMITED: r"""ratelimit(ed|exceeded|reached)? | slowdown | throttling.*
        | resourceexhausted | toomanyrequests | ramplimitexceeded | limit(requests|burstrate)""",
    ErrorKind.NOT_FOUND: r"""(model|deployment|resource)?notfound | invalidmodel(id)?
        | modelnotsupported | modeldecommissioned""",
}
# Vendors put these on errors of every kind, so they count only when there is no status.
_VAGUE_CODES = {
    ErrorKind.INVALID_REQUEST: r"""invalid.* | unsupported.* | badrequest | validation
        | parameterunknown | outofrange
        | failedprecondition | requesttoolarge | image(too|file|parse).* | emptyimagefile
        | failedtodownloadimage | dataresidencymismatch""",
    ErrorKind.SERVER: r"server | api | internal(server)? | (model)?timeout | modelstream",
}
# These two vendors give some numbers different meanings, so each has its own table.
_ZAI_CODES = {
    ErrorKind.QUOTA_EXHAUSTED: "1113 | 130[89] | 131[013-9] | 132[01]",
    ErrorKind.CONTEXT_OVERFLOW: "1261",
    ErrorKind.CONTENT_FILTER: "1301",
    ErrorKind.OVERLOADED: "1305",
    ErrorKind.NOT_FOUND: "1211",
}
_MINIMAX_CODES = {
    ErrorKind.QUOTA_EXHAUSTED: "1008 | 2056",
    ErrorKind.CONTENT_FILTER: "1026 | 1027",
    ErrorKind.AUTH: "1004 | 2049",
    ErrorKind.RATE_LIMITED: "1002 | 1039 | 1041 | 2045",
    ErrorKind.INVALID_REQUEST: "1042 | 2013",
}
_STATUSES = {
    **dict.fromkeys((401, 403, 407), ErrorKind.AUTH),
    **dict.fromkeys((408, 409, 424), ErrorKind.SERVER),
    **dict.fromkeys((503, 529), ErrorKind.OVERLOADED),
    402: ErrorKind.QUOTA_EXHAUSTED,
    404: ErrorKind.NOT_FOUND,
    429: ErrorKind.RATE_LIMITED,
}


def _phrases(*patterns: str) -> str:
    """A pattern for any of these, each from the start of a word. Bars with spaces part them too."""
    return rf"(?i)(?<!\w)(?:{'|'.join(patterns).replace(' | ', '|')})"


_SPENT = _phrases(
    r"credit balance | insufficient[ _](balance|credit|funds) | (enable|hard) billing",
    r"billing (account|is not|to be) | (balance|credits?|quota) (is|are) (insufficient|depleted)",
    r"(used (up|all)|exhausted (your|their|its)) .{0,30}(credits|usage|allocation|quota)",
    r"out of (credit|quota)",
    r"(reached|exceeded|hit) .{0,40}(usage|spend|spending) (limit|quota)",
    r"(usage|key|cost) limit (exceeded|reached) | daily request limit reached",
    r"(free allocated|subscription|individual) quota (exceeded|reached) | free quota tier",
    r"budget has been exceeded | exceeded budget | payment is past due",
)
_TOO_LONG = _phrases(
    r"maximum (context|prompt) length | (prompt|input)( tokens)?( is)? too long",
    r"(exceed\w{0,2}|greater than|longer than) ((the|this|max\w*|available|model\S*) ){0,4}context",
    r"context size | context (length|window) (exceed|is only|of only|is \d)",
    r"when context.{0,5}overflows | (prompt|input length.{0,20}) exceeds (the )?max",
    r"input tokens exceeded | input token count.{0,40}(exceeds|only supports)",
    r"number of tokens allowed | more than max tokens allowed | model max length exceeded",
    r"reduce the length of the messages | exceeded model token limit | range of input length",
    r"max_seq_len | max message tokens | inputs` tokens \+ | total message size.{0,20}exceeds",
    r"too large for.{0,80}max size: \d+ tokens | total number of tokens.{0,60}cannot exceed",
    r"size limit exceeded by \d+ tokens",
)
_WORDING = {
    ErrorKind.QUOTA_EXHAUSTED: _SPENT,
    # Before overflow, since Bedrock words throttling as "too many tokens".
    ErrorKind.RATE_LIMITED: _phrases("rate.?limit | too many requests | throttl | tokens per min"),
    ErrorKind.AUTH: _phrases(
        "(incorrect|invalid) api.key | api key (not valid|expired) | token invalid",
        "organization has been disabled | user location is not supported",
    ),
    ErrorKind.CONTEXT_OVERFLOW: _TOO_LONG,
    ErrorKind.OVERLOADED: _phrases(
        "overloaded | server busy | no capacity | capacity exceeded | degraded function"
    ),
    ErrorKind.CONTENT_FILTER: _phrases(
        "content filtering policy | violating our usage polic",
        "content exists risk | inappropriate content | your input was flagged",
    ),
    ErrorKind.NOT_FOUND: _phrases(
        "model identifier is invalid | not a valid model | invalid model name | model not exist"
    ),
}
_SHORT_WINDOW = r"(?i)per.?(min|sec)|#token-limit"  # the last is how Alibaba marks its throttle
_LONG_WINDOW = r"(?i)(per.|/ ?)(day|week|month)|(daily|weekly|monthly).{0,20}(limit|quota)"
_SAYS_WHEN = _phrases(r"(again|retry) (in|after) \d")
_SAYS_SECONDS = _phrases(r"(again|retry) (in|after) \d{1,2}(\.\d+)? ?s")
_OVER_WHOLE_RATE = _phrases(r"request too large.{0,200}(tokens per min|\(TPM\))")
_TELLING_WORDS = {
    ErrorKind.RATE_LIMITED: "too many requests",
    ErrorKind.QUOTA_EXHAUSTED: "insufficient credit",
    ErrorKind.OVERLOADED: "server busy",
    ErrorKind.AUTH: "invalid API key",
    ErrorKind.CONTEXT_OVERFLOW: "the input length exceeds the context length",
}


def worded(kind: ErrorKind, text: str) -> str:
    """An error's text after words that tell its kind, for a dialect that has no code for it."""
    return f"{_TELLING_WORDS[kind]}: {text}" if kind in _TELLING_WORDS else text


def kind_of(
    codes: list[str], status: int | None, message: str, layers: list[dict[str, Any]]
) -> ErrorKind:
    """The kind of an error. `layers` are the objects of its body, and `status` any failed one."""
    if any("PerDay" in str(layer.get("quotaId")) for layer in layers):
        return ErrorKind.QUOTA_EXHAUSTED  # Gemini, whatever delay it suggests
    is_minimax = any("status_msg" in layer for layer in layers)
    numbered = _by_code(_MINIMAX_CODES if is_minimax else _ZAI_CODES, codes)
    kind = numbered or _by_code(_CODES, codes) or _STATUSES.get(status or 0)
    worded = [each for each, pattern in _WORDING.items() if _says(pattern, message)]
    if kind is not None and kind is not ErrorKind.INVALID_REQUEST:
        return _corrected(kind, worded, message)
    if status == 400 and ErrorKind.CONTEXT_OVERFLOW in worded:
        return ErrorKind.CONTEXT_OVERFLOW  # its advice may well link to a page on rate limits
    if worded:
        return _corrected(worded[0], worded, message)
    if status is None:
        return kind or _by_code(_VAGUE_CODES, codes) or ErrorKind.SERVER
    return kind or (ErrorKind.SERVER if status >= 500 else ErrorKind.INVALID_REQUEST)


def _corrected(kind: ErrorKind, worded: list[ErrorKind], message: str) -> ErrorKind:
    """Tell apart the things that share a 429 or a 403."""
    is_brief = _says(_SHORT_WINDOW, message)
    is_spent = ErrorKind.QUOTA_EXHAUSTED in worded and not is_brief
    is_spent = is_spent and not _says(_SAYS_SECONDS, message)
    if kind is ErrorKind.QUOTA_EXHAUSTED and is_brief and not _says(_LONG_WINDOW, message):
        return ErrorKind.RATE_LIMITED
    if kind is ErrorKind.AUTH and is_spent:
        return ErrorKind.QUOTA_EXHAUSTED
    if kind is ErrorKind.AUTH and worded == [ErrorKind.CONTENT_FILTER]:
        return ErrorKind.CONTENT_FILTER  # OpenRouter's moderation answers 403
    if kind is ErrorKind.RATE_LIMITED:
        if _says(_OVER_WHOLE_RATE, message):
            return ErrorKind.CONTEXT_OVERFLOW  # no wait will do: only a shorter prompt can pass
        # A day's allowance that rolls on, and says when there is room again, is only a rate.
        is_for_long = _says(_LONG_WINDOW, message) and not (is_brief or _says(_SAYS_WHEN, message))
        if is_spent or is_for_long:
            return ErrorKind.QUOTA_EXHAUSTED
        if ErrorKind.OVERLOADED in worded and ErrorKind.RATE_LIMITED not in worded:
            return ErrorKind.OVERLOADED
    return kind


def _by_code(table: Mapping[ErrorKind, str], codes: list[str]) -> ErrorKind | None:
    """The first kind in the table whose pattern matches one of the codes."""
    spelled = [re.sub(r"[^a-z0-9]|(?:exception|error)$", "", code.lower()) for code in codes]
    for kind, pattern in table.items():
        if any(re.fullmatch(pattern, code, re.VERBOSE) for code in spelled):
            return kind
    return None


def _says(pattern: str, message: str) -> bool:
    return re.search(pattern, message) is not None
