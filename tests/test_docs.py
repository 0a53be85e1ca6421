"""The reference pages say what the code does."""

import os
import re
import subprocess
import sys

import pytest
from msgspec import inspect

import doc_examples
import dtypes_page
import kinds_table
import tripscope
import typescript_types
from support import ROOT
from tripscope.command.main import main
from tripscope.report.schema.report import Report

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def walk(node, seen):
    """The structs within a type of msgspec's."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, inspect.StructType):
        yield node
    children = (
        node if isinstance(node, tuple) else [getattr(node, name) for name in getattr(node, "__struct_fields__", ())]
    )
    for child in children:
        if isinstance(child, (tuple, inspect.Type, inspect.Field)):
            yield from walk(child, seen)


def test_the_page_of_dtypes_is_current():
    assert text_of("dtypes.md") == dtypes_page.page(), "Run `python tests/dtypes_page.py`."


def test_the_views_types_are_current():
    assert typescript_types.PATH.read_text("utf-8") == typescript_types.text(), (
        "Run `python tests/typescript_types.py`."
    )


def test_a_condensed_table_accepts_just_what_its_op_does():
    for name, op in dtypes_page.ops().items():
        rows = [each for row in dtypes_page.condensed(op.dtype_table()) for each in dtypes_page.expanded(row)]
        assert sorted(map(str, rows)) == sorted(map(str, op.dtype_table())), name


def test_every_option_and_every_kind_of_finding_is_documented(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    options = re.findall(r"(?<![\w-])--[a-z-]+\b(?![A-Z])", capsys.readouterr().out)
    assert options and [each for each in options if f"`{each}" not in text_of("command.md")] == []
    assert text_of("debugging.md") == kinds_table.page(), "Run `python tests/kinds_table.py`."


def test_every_field_of_a_report_is_documented():
    structs = [each for each in walk(inspect.type_info(Report), set()) if not each.array_like]
    fields = {field.name for each in structs for field in each.fields}
    assert sorted(name for name in fields if not re.search(rf"[`.]{name}[`.]", text_of("formats.md"))) == []


def test_every_public_name_is_documented():
    x = tripscope.open(ROOT / "tests" / "fixtures" / "reports" / "v1-timed.json")
    stage = x.stages["engine"]
    owners = {"tripscope": tripscope, "x": x, "stage": stage, "node": stage.nodes[0]}
    names = [f"{owner}.{name}" for owner, value in owners.items() for name in dir(value) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"`{name}\b", text_of("api.md"))] == []


def test_every_link_leads_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles], page.name


@pytest.mark.parametrize("page", list(filter(doc_examples.has_examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    folders = os.pathsep.join(str(ROOT / name) for name in ("core", "explorer", "widgets"))
    command = [sys.executable, doc_examples.__file__, page]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": folders}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
