"""The sidebar, the README, the API reference and the link checker."""

import inspect
import re

import nbformat
import pytest

import ck_metric as ck
from tools import ROOT, docs, links, notebooks, readme, reference


def test_the_sidebar_lists_each_notebook_once():
    config = (ROOT / "nbs" / "_quarto.yml").read_text(encoding="utf-8")
    names = [path.relative_to(ROOT / "nbs").as_posix() for path in notebooks()]
    assert sorted(re.findall(r"\S+\.ipynb", config)) == sorted(names)


def test_the_readme_matches_its_notebook():
    """Only the text is compared: the picture's bytes vary with matplotlib."""
    text, picture = readme.render()
    assert text == (ROOT / "README.md").read_text("utf-8"), "Run `make readme`."
    assert picture.startswith(b"\x89PNG")
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", text)
    assert readme.PICTURE in targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_reference_keeps_every_word_of_a_docstring():
    def words(text):
        return " ".join(re.findall(r"[^\W_]+", text))

    page = words(re.sub(r"\(#\w+\)|\{\.kind\}", "", reference.render()))
    public = [getattr(ck, name) for name in ck.__all__]
    for thing in [*public, ck.CKLMNN.fit_triplets, ck.plots.balls, ck.datasets.load]:
        assert words(inspect.getdoc(thing)) in page, thing


def test_directives_become_quarto_options():
    new = nbformat.v4
    sources = [
        "#| default_exp a",
        "#| hide\n1",
        "#| export\nx = 1",
        "#| exports\ny = 2",
    ]
    cells = [new.new_markdown_cell('# A: "b"\n\n> One\n> two.\n\nText')]
    page = docs.as_page(
        new.new_notebook(cells=[*cells, *map(new.new_code_cell, sources)])
    )
    assert [cell.source for cell in page.cells] == [
        '---\ntitle: "A: \\"b\\""\ndescription: "One two."\n---',
        "Text",
        "#| code-fold: true\n#| code-summary: Source\nx = 1",
        "y = 2",
    ]


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="../b.html#here"></a><a href="https://example.org"></a>', None),
        ('<a href="b.html"></a>', "missing file"),
        ('<a href="../b.html#gone"></a>', "missing anchor"),
        ('<img src="gone.png">', "missing file"),
        ('<script src="https://example.org/a.js"></script>', "loads"),
        ('<link rel="stylesheet" href="//example.org/a.css">', "loads"),
        ('<style>@import url("https://example.org/a.css");</style>', "loads"),
    ],
)
def test_the_link_checker(tmp_path, html, fault):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "a.html").write_text(html)
    (tmp_path / "b.html").write_text('<h2 id="here"></h2>')
    found = list(links.problems(tmp_path))
    assert [fault in problem for problem in found] == [True] * (fault is not None)
