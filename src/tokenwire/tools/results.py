"""From what a tool returned to what the model is told."""

from typing import Any

from ..model.blocks import BrokenToolCall, ToolCall
from ..model.request import ToolResult, tool_result
from ..model.tool_output import UnfinishedWork


def result_for(call: ToolCall | BrokenToolCall, output: Any) -> ToolResult:
    """The result of a call whose function returned `output`. It never raises.

    An output that cannot be sent gives an error result, which says whether the tool's work was
    done: the model must neither repeat side effects nor count on ones that did not happen.
    """
    try:
        return tool_result(call, output)
    except UnfinishedWork as error:
        text = (
            f"The tool returned without finishing its work: {error}. "
            "Some or all of that work may not have been done."
        )
    except Exception as error:  # the output's own serialisers may raise anything
        text = f"The tool ran to its end, but its result cannot be sent as JSON: {error}"
    return tool_result(call, text, is_error=True)
