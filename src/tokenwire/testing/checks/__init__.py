"""Checks of other people's parsers, agents and programs against splits and cuts.

A *trial* delivers one whole reply in a certain way: split into chunks, or cut short. The *consumer*
is the code under test, and an *outcome* is what it made of a trial. A check has four steps:

1. `trials` lists the ways to deliver a reply, the likeliest to show a fault first.
2. `judge` says whether an outcome is a *mistake*, and of which kind.
3. `search` keeps the most telling mistake of each kind, and `shrink` makes its input small.
4. `report` holds the results, which are called *findings*, and writes them for people and for CI.

Shrinking stays within a kind. A client that takes any end of input for the end of the reply accepts
an empty body, and also runs `delete(path="/srv/da")`. The first is smaller, but the second matters.
"""
