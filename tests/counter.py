"""A world that a test calls directly, as a customer at the counter would: no MCP and no agent."""

import asyncio

from mock_mcp import securities
from mock_mcp.backend import content_of
from mock_mcp.events import Effect, Log
from mock_mcp.instance import WorldInstance, WorldSettings


class Counter:
    def __init__(self, world=securities.world, settings=None, **given):
        self.log = Log()
        self.instance = WorldInstance(world, self.log, WorldSettings(**settings or {}), given)
        self.state = self.instance.state
        self.wait = self.instance.advance

    def call(self, tool, **args):
        return content_of(asyncio.run(self.instance.call(tool, args, 1)))

    def data(self, tool, **args):
        reply = self.call(tool, **args)
        assert reply["ok"], reply
        return reply["data"]

    def code(self, tool, **args):
        """The error code, or None if the call is accepted."""
        return self.call(tool, **args).get("error", {}).get("code")

    def effects(self, by=None):
        return [event for event in self.log.events if isinstance(event, Effect) and by in (None, event.by)]

    def ledger(self):
        return [effect.type for effect in self.effects()]
