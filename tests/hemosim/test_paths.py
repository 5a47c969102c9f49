"""A path may be given as a string."""

import hemosim
from hemosim.formats import CLOSED_LOOP
from hemosim.io.tables import read_table, write_table


def test_a_table_is_written_and_read_by_its_name(tmp_path):
    path = str(tmp_path / "new" / "table.csv")
    write_table(path, ["id", "age"], [["a", 70]])
    table = read_table(path, lambda keys: "age" in keys, "an age")
    assert [row.text("age") for row in table.rows] == ["70"]


def test_a_network_is_loaded_by_its_name():
    assert hemosim.load_network(str(CLOSED_LOOP)) == hemosim.load_network()
