"""Every error that a page can meet has words in each language."""

import ast
import re
from pathlib import Path
from string import Formatter

import msgspec
import pytest

from orbitwell_common.messages.dreams import WriteDraft
from orbitwell_common.messages.writes import ChangeSettings, Remember
from orbitwell_common.text.lists import LANGUAGES
from orbitwell_gateway.dashboard.explaining import explained, explanations
from orbitwell_gateway.dashboard.words import words_of

ROOT = Path(__file__).parents[2]
# What only programs, the command line or limited tokens can meet.
NOT_FOR_PAGES = re.compile(
    r"orbitwell_(cli|client|instance)/|gateway/(chat|compat|mcp|vault|auth/access)/"
    r"|common/(log/backup|telemetry/export)\.py|gateway/(http/callers|auth/oauth)\.py"
)


def sources():
    files = [*ROOT.glob("libs/*/orbitwell_*/**/*.py"), *ROOT.glob("services/*/orbitwell_*/**/*.py")]
    return {file: ast.parse(file.read_text()) for file in files if not NOT_FOR_PAGES.search(file.as_posix())}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def kinds_of_error(nodes):
    """A kind with a constructor of its own words its message there."""
    classes, kinds = [node for node in nodes if isinstance(node, ast.ClassDef)], {"OrbitwellError"}
    while more := {each.name for each in classes if kinds & set(map(name_of, each.bases))} - kinds:
        kinds |= more
    return kinds - {"CannotStart", "Damaged"}


def messages_in(node, constants):
    """With a 7 for whatever is filled in as the program runs."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(parts):
            return ["".join((messages_in(part, constants) or ["7"])[0] for part in parts)]
        case ast.FormattedValue(value) if name_of(value) in constants:
            return messages_in(value, constants)
        case ast.IfExp(_, one, other):
            return messages_in(one, constants) + messages_in(other, constants)
        case ast.BoolOp(_, values):
            return [message for value in values for message in messages_in(value, constants)]
    return [constants[name_of(node)]] if name_of(node) in constants else []


def test_every_error_in_the_source_has_words():
    nodes = [(file, node) for file, tree in sources().items() for node in ast.walk(tree)]
    kinds = kinds_of_error(node for _, node in nodes)
    constants = {
        name: node.value.value
        for _, node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        if (name := name_of(node.targets[0]) or "").isupper()
    }
    raised = [
        (f"{file.relative_to(ROOT)}:{node.lineno}", message)
        for file, node in nodes
        if isinstance(node, ast.Call) and name_of(node.func) in kinds and node.args
        for message in messages_in(node.args[0], constants)
        if re.search("[a-z]", message)
    ]
    assert len(raised) > 100
    wordless = [f"{place} {message}" for place, message in raised if explained(message, "en") is None]
    assert not wordless, "Give these their words in dashboard/errors/:\n" + "\n".join(wordless)


def blanks(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_the_words_are_in_each_language_and_name_no_flag_or_route():
    for explanation in explanations():
        assert set(explanation.words) == set(LANGUAGES), explanation.when
        for language, text in explanation.words.items():
            assert blanks(text) <= {"field", *explanation.pattern.groupindex}, text
            assert not re.search(r"(^|\W)--[a-z]|ORBITWELL_|POST |/api/", text), text
            assert all(re.fullmatch(r"[\w.{}]+", field) for field in re.findall("`(.*?)`", text)), text
            assert language == "en" or re.search("[぀-鿿]", text), text


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        (Remember, {"text": " "}, "`text` cannot be empty."),
        (Remember, {}, "`text` cannot be empty."),
        (Remember, {"text": "a" * 300_000}, "`text` is over the limit of 256 KiB. Divide it into parts."),
        (Remember, {"text": "a", "tags": ["a" * 999]}, "`tags` is too long. The limit is 256 characters."),
        (Remember, {"text": "a", "kind": "rumour"}, "`kind` cannot take that value."),
        (ChangeSettings, {"opening_tokens": -1}, "`opening_tokens` must be 0 or more."),
        (ChangeSettings, {"opening_tokens": 1.5}, "`opening_tokens` must be a whole number."),
        (WriteDraft, {"note": "a", "lock_for": "a week"}, "Write `lock_for` in hours or days, as 6h or 3d."),
    ],
)
def test_a_field_out_of_bounds_is_named_with_its_bound(kind, fields, words):
    with pytest.raises(msgspec.ValidationError) as refusal:
        msgspec.convert(fields, kind)
    assert explained(f"{refusal.value}.", "en") == words


def test_outside_a_form_a_field_has_a_general_label_and_an_unknown_message_is_not_hidden():
    assert words_of("ja").explain("`text` is empty.") == "「本文」は空にできません。"
    assert words_of("zh").explain("Something {new}.") == "操作没有成功：Something {new}."
