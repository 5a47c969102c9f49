import pytest

from tests.support import fuzzing


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return fuzzing.samples(tmp_path_factory.mktemp("fuzz"))


@pytest.mark.parametrize(
    ("kind", "count"),
    [(kind, 150) for kind in ("patient", "cohort", "openbf", "inlet", "table", "simulator")]
    + [("open", 150), ("problem", 80), ("workbook", 40), ("loop", 20), ("site", 8)],
)
def test_a_damaged_file_is_read_or_refused_by_name(samples, kind, count):
    path, read = samples[kind]
    read(path)
    assert fuzzing.faults(path, read, range(count)) == {}
