"""The report template, which knows its blocks by the names of their classes."""

from hemosim.io import pages


def test_every_kind_of_block_is_rendered(tmp_path):
    table = pages.PageTable(["Patient"], [[pages.Link("first", "first.html")]])
    blocks = ["Text", pages.Note("Take care"), table, pages.Picture("A figure")]
    path = tmp_path / "report.html"
    pages.write(path, "Title", "Headline", [pages.Section("Section", blocks)])
    page = path.read_text(encoding="utf-8")
    assert '<td><a href="first.html">first</a></td>' in page
    for kind in (pages.Note, pages.PageTable, pages.Picture):
        assert f"{kind.__name__}(" not in page
