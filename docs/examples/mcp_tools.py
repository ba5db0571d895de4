"""Gives a model the tools of an MCP server, with version 2 of the official `mcp` package.

An MCP server supplies its own schemas, so each of its tools is declared as a `Tool`, and paired
with a function that forwards the call.
"""

import mcp

from tokenwire import Image, Request, Resource, Text, Tool, tool_result, user
from tokenwire.drivers.asyncio import Client


async def ask(provider, server, question):
    """Run to the end. `server` is a URL, a `StdioServerParameters` or an `MCPServer`."""
    # The client is an async one, so that the calls run on the session's event loop.
    async with mcp.Client(server) as session, Client(provider) as client:
        tools = await list_tools(session)
        functions = {tool.name: forwarder(session, tool.name) for tool in tools}
        return await client.run(Request(messages=[user(question)], tools=tools), functions)


async def list_tools(session):
    page = await session.list_tools()
    listed = list(page.tools)
    while page.next_cursor:
        page = await session.list_tools(cursor=page.next_cursor)
        listed += page.tools
    return [Tool(tool.name, tool.description or "", tool.input_schema) for tool in listed]


def forwarder(session, name):
    async def forward(**arguments):
        result = await session.call_tool(name, arguments)
        parts = [as_part(block) for block in result.content]
        return tool_result("", parts or result.structured_content, is_error=result.is_error)

    return forward


def as_part(block):
    match block.type:
        case "text":
            return Text(block.text)
        case "image":
            return Image(data=block.data, media_type=block.mime_type)
        case "audio":
            return Resource(data=block.data, media_type=block.mime_type)
        case "resource_link":
            return Resource(str(block.uri), name=block.name)
    held = block.resource
    text, data = getattr(held, "text", None), getattr(held, "blob", None)
    return Resource(str(held.uri), text=text, data=data, media_type=held.mime_type)
