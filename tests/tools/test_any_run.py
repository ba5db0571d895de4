"""Under any mix of events, no tool runs twice, and the history builds for every dialect."""

import itertools

from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tokenwire import (
    BrokenToolCall,
    Message,
    Request,
    RunDone,
    RunTool,
    StopReason,
    Text,
    ToolCall,
    ToolLoop,
    ToolResult,
    dialect_names,
    from_json,
    provider,
    to_json,
    user,
)

PROVIDERS = [
    provider(name, base_url="http://127.0.0.1:9", model="m", api_key="dummy", env={})
    for name in dialect_names()
]
kinds = st.lists(st.sampled_from(["text", "call", "empty", "unknown", "broken"]), max_size=4)
endings = st.sampled_from([StopReason.TOOL_CALLS, StopReason.TOOL_CALLS, StopReason.LENGTH, None])


def work(number: int = 0):
    return number


class AnyRun(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.numbers = itertools.count(1)
        self.started, self.may_run, self.steered = set(), set(), []
        self.begin([user("Hi")])

    def begin(self, turns):
        self.running = []
        self.loop = ToolLoop(Request(messages=turns), [work], session_id="s", resume=True)
        self.advance()

    def advance(self):
        while not isinstance(step := self.loop.next_step(), Request | RunTool | RunDone):
            pass
        self.step = step

    def message(self, chosen, **fields):
        blocks = []
        for kind in chosen:
            number = next(self.numbers)
            id = f"c{number}"
            blocks.append(
                {
                    "text": Text("Hm"),
                    "call": ToolCall(id, "work", {"number": number}),
                    "empty": ToolCall(id, "work", {}),
                    "unknown": ToolCall(id, "other", {"a": 1}),
                    "broken": BrokenToolCall(id, "work", "{", "cut"),
                }[kind]
            )
        return Message(blocks=tuple(blocks), **fields)

    def not_started(self):
        return [step for step in self.loop.runnable() if step not in self.running]

    @precondition(lambda self: isinstance(self.step, Request))
    @rule(chosen=kinds, ending=endings)
    def reply(self, chosen, ending):
        reply = self.message(chosen, stop_reason=ending)
        if ending is not StopReason.LENGTH:
            self.may_run |= {call.id for call in reply.tool_calls if ending or call.arguments}
        self.loop.replied(reply)
        self.advance()

    @precondition(lambda self: self.not_started())
    @rule(data=st.data(), is_allowed=st.booleans())
    def start_or_refuse(self, data, is_allowed):
        step = data.draw(st.sampled_from(self.not_started()))
        assert step.call.id in self.may_run - self.started
        self.started.add(step.call.id)
        if is_allowed:
            self.loop.started(step)
            self.running.append(step)
        else:
            self.loop.refused("no", step)
            self.advance()

    @precondition(lambda self: self.running)
    @rule(data=st.data(), succeeds=st.booleans())
    def finish(self, data, succeeds):
        step = self.running.pop(data.draw(st.integers(0, len(self.running) - 1)))
        if succeeds:
            self.loop.succeeded(step.call.id, 0, step)
        else:
            self.loop.failed(ValueError(), 0, step)
        self.advance()

    @precondition(lambda self: not isinstance(self.step, RunDone))
    @rule()
    def steer(self):
        self.steered.append(f"steer {next(self.numbers)}")
        self.loop.steer(self.steered[-1])

    @rule(chosen=kinds, speaks=st.booleans())
    def abort_save_and_resume(self, chosen, speaks):
        is_reading = isinstance(self.step, Request)
        self.loop.abort(self.message(chosen if is_reading else (), complete=False))
        turns = from_json(to_json(self.loop.messages))
        assert [t.text for t in turns if t.text.startswith("steer")] == self.steered
        self.begin([*turns, *[user("Go on")] * speaks])

    @invariant()
    def results_are_in_call_order_and_each_has_its_own_call(self):
        results = [turn for turn in self.loop.messages if isinstance(turn, ToolResult)]
        numbers = [int(result.call_id[1:]) for result in results]
        assert numbers == sorted(set(numbers))
        assert all(result.is_error or result.text == result.call_id for result in results)

    @invariant()
    def the_history_builds(self):
        for target in PROVIDERS:
            target.build(Request(messages=self.loop.messages))


TestAnyRun = AnyRun.TestCase
TestAnyRun.settings = settings(max_examples=60, stateful_step_count=25)
