from hingefit.explain.document import Document, Heading, Lines, Table, Text


def test_tables_align_by_the_width_on_screen():
    table = Table(["name", "value"], [["重量級", "1"], ["x", "22.5"]])
    assert str(Document(Heading("Title"), table)) == "Title\n\nname    value\n重量級      1\nx        22.5"


def test_users_text_stays_text():
    name = "<script>\x1b[2J"
    document = Document(Heading(name), Text(name), Lines([name]), Table([name], [[name]]))
    assert repr(document).count(r"<script>\x1b[2J") == 5
    assert document._repr_html_().count(r"&lt;script&gt;\x1b[2J") == 5
