import base64
import json
from xml.etree import ElementTree

import pytest

from tests.support.careless import CHAT, SCRIPT, as_far_as_it_goes, findings, mending_agent
from tokenwire import decode
from tokenwire.testing import check_agent, check_parser


def text_so_far(chunks):
    return as_far_as_it_goes(chunks).text


def test_only_the_chosen_kinds_are_tried_and_reported():
    assert list(findings(check_parser, text_so_far, CHAT, kinds="empty", max_trials=9)) == ["empty"]
    assert check_parser(text_so_far, CHAT, "Hi", kinds=["split", "crash"], max_trials=9) == 9


def test_a_reply_that_cannot_be_read_fails_whatever_the_kinds():
    assert list(findings(check_parser, lambda chunks: 1 / 0, CHAT, kinds="cut")) == ["whole"]


def test_a_finding_that_is_accepted_for_one_reply_still_fails_in_another():
    known = ["half-call", "early-call", "empty", "cut:1"]
    found = findings(check_agent, mending_agent, CHAT, SCRIPT, accept=known, max_trials=10)
    assert [(f.kind, f.replies, f.got) for f in found.values()] == [("cut", (2,), "'The old '")]
    assert check_agent(mending_agent, CHAT, SCRIPT, accept=[*known, "cut:2"], max_trials=10) == 20


@pytest.mark.parametrize(
    "options", [{"kinds": "cuts"}, {"kinds": []}, {"kinds": "cut:1"}, {"accept": ["cut:0"]}]
)
def test_a_wrong_selection_is_refused(options):
    with pytest.raises(ValueError, match=r"kinds? of finding"):
        check_parser(text_so_far, CHAT, **options)


def test_json_and_junit_of_a_failure(tmp_path):
    files = {"json": tmp_path / "new" / "a.json", "junit": tmp_path / "a.xml"}
    options = {"kinds": ["split", "cut", "empty"], "accept": ["empty", "split"], "max_trials": 10}
    (cut,) = findings(
        check_parser, text_so_far, CHAT, "One, two, three", **options, **files
    ).values()
    report = json.loads(files["json"].read_text())
    assert (report["passed"], report["name"]) == (False, "text_so_far")
    assert (report["splits"] + report["cuts"], report["not_found"]) == (10, ["split"])
    first, second = report["findings"]
    assert (first["got"], first["repro"], second["accepted"]) == ("'One, two'", cut.repro, True)
    assert list(map(base64.b64decode, first["chunks"])) == cut.chunks
    (suite,) = ElementTree.parse(files["junit"]).getroot()
    verdicts = {case.get("name"): [child.tag for child in case] for case in suite}
    assert verdicts == {"whole": [], "split": [], "cut": ["failure"], "empty": ["skipped"]}
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["4", "1", "1"]
    assert suite.find("*/failure").text == str(cut)


def test_a_pass_is_written_too(tmp_path):
    check_parser(lambda c: decode(CHAT, c), CHAT, "Hi", max_trials=4, json=tmp_path / "a.json")
    report = json.loads((tmp_path / "a.json").read_text())
    assert (report["passed"], report["findings"]) == (True, [])


def test_a_result_cannot_drive_the_terminal_or_break_the_xml(tmp_path):
    class Result(str):
        __repr__ = str.__str__

    def parse(chunks):
        return Result("\x1b[2J\0\ud800\uffff]]>" + text_so_far(chunks))

    found = findings(check_parser, parse, CHAT, "Hi", max_trials=4, junit=tmp_path / "a.xml")
    assert found["cut"].got == r"\x1b[2J\x00\ud800\uffff]]>Hi"
    assert found["cut"].got in ElementTree.parse(tmp_path / "a.xml").find(".//failure").text


def test_a_long_input_is_left_out_of_the_text():
    (whole,) = findings(check_parser, lambda chunks: 1 / 0, CHAT, "word " * 1000).values()
    assert len(str(whole)) < 500 and len(whole.repro) > len(whole.body)
