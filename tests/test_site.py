"""Links, the pages that nbdev hands to Quarto, and the API reference."""

import inspect
import re

import pytest
from execnb.nbio import mk_cell, new_nb, write_nb
from nbdev.processors import FilterDefaults

import ck_metric as ck
from tools import ROOT, links, notebooks, pages, reference


def test_links_work_on_a_code_host():
    faults = list(links.source_problems(ROOT, [ROOT / "README.md", *notebooks()]))
    assert not faults, "\n".join(faults)


def test_the_sidebar_order_names_only_notebooks():
    assert [n for n in pages.FIRST if not (ROOT / f"nbs/{n}.ipynb").exists()] == []


def test_the_reference_keeps_every_word_of_a_docstring():
    def words(text):
        return " ".join(re.findall(r"[^\W_]+", text))

    page = words(re.sub(r"\(#\w+\)|\{\.kind\}", "", reference.render()))
    public = [getattr(ck, name) for name in ck.__all__]
    for thing in [*public, ck.CKLMNN.fit_triplets, ck.plots.balls, ck.datasets.load]:
        assert words(inspect.getdoc(thing)) in page, thing


def test_nbdev_makes_a_page_without_running_it(monkeypatch):
    monkeypatch.chdir(ROOT)
    sources = [
        "#| default_exp a",
        "#| export\nimport absent",
        "import b",
        "#| hide\n1",
        "#| exporti\ndef f(): ...",
        "#| exports\ny = 1 / 0",
        "#| exporti\n#| code-fold: false\nz = 1",
    ]
    opening = mk_cell('# A: "b"\n\n> One\n> two.\n\nText', "markdown")
    notebook = new_nb([opening, *sources])
    notebook.path_ = f"nbs/{pages.FIRST[0]}.ipynb"
    FilterDefaults()(notebook)
    assert [cell.source for cell in notebook.cells] == [
        '---\ntitle: "A: \\"b\\""\ndescription: "One two."\norder: 1\n---',
        "Text",
        '#| code-fold: true\n#| code-summary: "Imports"\nimport absent\n\nimport b',
        '#| code-fold: true\n#| code-summary: "Source of `f`"\ndef f(): ...',
        "y = 1 / 0",
        "#| code-fold: false\nz = 1",
    ]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[a](b.ipynb#eq-4-again) [b](b.ipynb#named) $x[i](j)$ `[a](b)`", None),
        ("[a](c.ipynb)", "missing file"),
        ("| a |\n|---|\n| [a](b.ipynb#gone) |", "missing anchor"),
        ("![a](https://example.org/a.png)", "loads"),
    ],
)
def test_the_link_checker_on_notebooks(tmp_path, text, fault):
    texts = {"a.ipynb": text, "b.ipynb": '## Eq 4, `again`\n<a id="named"></a>'}
    for name, source in texts.items():
        write_nb(new_nb([mk_cell(source, "markdown")]), tmp_path / name)
    found = links.source_problems(tmp_path, [tmp_path / name for name in texts])
    assert [fault in problem for problem in found] == [True] * (fault is not None)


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
def test_the_link_checker_on_a_site(tmp_path, html, fault):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "a.html").write_text(html)
    (tmp_path / "b.html").write_text('<h2 id="here"></h2>')
    found = list(links.site_problems(tmp_path))
    assert [fault in problem for problem in found] == [True] * (fault is not None)
