"""Tables of measurements, as people write them."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest

import hemosim
from hemosim.errors import InputError
from uq.calibration.measured_files import read_measurements

WAVE = "aorta@0.0.pressure_wave_mmhg"
FLOW = "aorta.flow_wave_ml_min"
MEAN = "aorta.pressure_mmhg"
VALUES = [80, 95, 120, 112, 101, 96, 90, 84]
PHASES = np.arange(8) / 8


def wide(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.fixture(scope="module")
def problem():
    return hemosim.load_problem(Path(__file__).parents[2] / "examples/problems/windkessel.yaml")


@pytest.fixture
def read(problem, tmp_path):
    def read_text(text):
        (tmp_path / "measured.csv").write_text(text)
        return read_measurements(tmp_path / "measured.csv", problem)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        wide(f"phase,{WAVE}", PHASES, VALUES),
        wide(WAVE, VALUES),
        wide("Phase,AORTA@0.Pressure_Wave_mmHg (mm Hg)", PHASES, [f"{v} mmHg" for v in VALUES]),
        wide("output,phase,value", [WAVE] * 8, PHASES, VALUES),
        wide(f"phase,{WAVE}", PHASES, VALUES).replace(",", ";").replace("\n0.", "\n0,"),
    ],
)
def test_forms_of_one_wave_read_alike(read, text):
    (series,) = read(text).series
    assert (series.name, series.sd) == (WAVE, None)
    np.testing.assert_array_equal(series.values, VALUES)
    np.testing.assert_array_equal(series.phase, PHASES)


@pytest.mark.parametrize(
    ("heading", "factor"), [("time_s", 1), ("time_ms", 1e3), ("Time [ms]", 1e3)]
)
def test_times_are_seconds(read, heading, factor):
    (series,) = read(wide(f"{heading},{WAVE}", factor * PHASES, VALUES)).series
    np.testing.assert_allclose(series.time_s, PHASES)


def test_a_wave_takes_its_own_sd_before_the_shared_one(read):
    header = f"phase,{WAVE},{FLOW},sd,{FLOW}.sd"
    pressure, flow = read(wide(header, PHASES, VALUES, VALUES, [2] * 8, [30] * 8)).series
    assert (set(pressure.sd), set(flow.sd)) == ({2}, {30})


def test_numbers_and_waves_share_a_workbook(problem, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["output", "phase", "value", "sd"])
    book.active.append([MEAN, None, "93 mmHg", 2])
    book.active.append(["aorta.flow_ml_min", None, "4700 mL/min", 200])
    book.active.append([WAVE, 0.25, 118.5, 1.5])
    book.save(tmp_path / "measured.xlsx")
    series = read_measurements(tmp_path / "measured.xlsx", problem).series
    assert [(each.name, *each.values, *each.sd) for each in series] == [
        (MEAN, 93, 2),
        ("aorta.flow_ml_min", 4700, 200),
        (WAVE, 118.5, 1.5),
    ]


def test_gaps_and_unused_columns_are_noted(read):
    text = wide(f"phase,{WAVE},sd,operator", PHASES, [80, "n/a", *VALUES[2:]], [1] * 8, ["AB"] * 8)
    measurements = read(text)
    np.testing.assert_array_equal(measurements.series[0].phase, np.delete(PHASES, 1))
    assert measurements.notes == (
        f"{WAVE} has no value in rows 3.",
        "These columns were not used: operator.",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"output,value,sd\n{MEAN},12 kPa,1",
            "row 2: column value: is in kPa, and must be in mmHg",
        ),
        (f"output,value,sd\n{MEAN},93,5 %", "row 2: column sd: is in %"),
        (f"output,value,sd,unit\n{MEAN},12,1,kPa", "row 2: unit: is in kPa"),
        (f"output,value,sd\n{MEAN},93,0", "row 2: column sd: must be above 0"),
        (f"output,value,sd\n{MEAN},,1", "row 2: column value: has no value"),
        (f"output,value,sd\n{MEAN},high,1", "row 2: column value: 'high' is not a number"),
        (f"output,value\n{MEAN},93", "row 2: aorta.pressure_mmhg needs its SD"),
        (f"output,valeu,sd\n{MEAN},93,1", "no column value"),
        ("output,value,sd\naotra.pressure_mmhg,93,1", "row 2: .*did you mean aorta"),
        (f"output,value,sd\n{WAVE},93,1", "is a wave of few points, and needs a column phase"),
        (f"output,phase,value,sd\n{MEAN},0.5,93,1", "column phase: must be empty"),
        ("output,value,sd\n", "no rows"),
        (wide("phase,aorta.presure_wave_mmhg", PHASES, VALUES), "did you mean pressure_wave_mmhg"),
        (wide("phase,pressure", PHASES, VALUES), "has the columns phase, pressure; expected"),
        (wide(f"phase,{MEAN}", PHASES, VALUES), "is one number, not a wave"),
        (wide(f"phase,{WAVE} (kPa)", PHASES, VALUES), "is in kPa"),
        (wide(f"phase,{WAVE}", 100 * PHASES, VALUES), "row 3: column phase: must lie between"),
        (wide(f"time_s,{WAVE}", 1000 * PHASES, VALUES), "more than 100 beats"),
        (wide(f"time_ms,{WAVE}", PHASES, VALUES), "ends almost at once"),
        (wide(f"time,{WAVE}", PHASES, VALUES), "column time: rises like a time"),
        (wide(f"time_s,phase,{WAVE}", PHASES, PHASES, VALUES), "has both phase and time_s"),
        (wide(WAVE, [*VALUES, "", 80]), "row 11: follows a gap"),
        (wide(WAVE, [*VALUES, "n/a"]), "row 10: .*gaps needs a column phase"),
        (wide(f"{WAVE},sd", VALUES, [1] * 7 + [""]), "row 9: column sd: is empty"),
        (wide(f"{WAVE},{FLOW},sd", VALUES, VALUES, [1] * 8), "cannot serve mL/min and mmHg"),
        (wide(f"{WAVE},{FLOW}.sd", VALUES, [1] * 8), f"there is no column {FLOW}"),
    ],
)
def test_a_fault_is_named_with_its_place(read, text, message):
    with pytest.raises(InputError, match=f"measured.csv: .*{message}"):
        read(text)
