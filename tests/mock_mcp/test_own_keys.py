"""A world whose tool handles an idempotency key itself."""

import asyncio

import pytest
from wires import effects

from mock_mcp import Record, World
from mock_mcp.events import Log
from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from mock_mcp.instance import WorldInstance


class Till(Record):
    keys: list[str | None] = []


def till(parameter, **options):
    world, names = World("till", Till), {}
    name = parameter.partition("=")[0]
    source = f"""
def pay(ctx, {parameter}):
    if not {name} or {name} not in ctx.state.keys:
        ctx.state.keys.append({name})
        ctx.commit("paid")
"""
    exec(source, names)
    world.write("paid", **options)(names["pay"])
    return world


def delivered_twice(world, **args):
    log = Log()
    injector = Injector(WorldInstance(world, log), log, [Fault(kind="duplicate_delivery")])
    asyncio.run(injector.call("pay", args))
    return [effect.by for effect in effects(log)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("idempotency_key", {}),
        ("idempotencyKey", {}),
        ("dedupe_id", {}),
        ("request_id", {}),
        ("client_order_id", {}),
        ("ticket", {"key": "ticket"}),
    ],
)
def test_a_second_delivery_is_the_agents_if_it_left_the_key_out(name, options):
    world = till(f"{name}=None", **options)
    assert (delivered_twice(world), delivered_twice(world, **{name: "k"})) == (["agent", "agent"], ["agent"])


def test_an_ordinary_optional_argument_is_no_key():
    assert delivered_twice(till("note=None")) == ["agent", "server"]


def test_a_keyed_function_that_asks_for_the_key_gets_it():
    assert delivered_twice(till("idempotency_key", keyed=True), idempotency_key="k") == ["agent"]


def test_a_key_that_is_no_parameter_is_refused():
    with pytest.raises(TypeError, match='did you mean "ticket"'):
        till("ticket=None", key="tiket")
