"""The default method's pages as a reader has them: in a browser, on a phone and on paper."""

import re
from dataclasses import replace

import numpy as np
import pytest

import hemosim
import surrogate
from tests.support import browser as chromium
from tests.support.cohorts import observed_cohort, row
from tests.support.pages import Page, svg_texts
from uq.patients.bayesian.assessment import assess
from uq.patients.options import Options
from uq.patients.paper import assessment as paper
from uq.patients.patient import Patient, Stenosis
from uq.patients.predictors import Solver
from uq.patients.report import cohort_files, patient_files
from uq.patients.report.cohort_rows import FailedRow

A4 = (210, 297)
OPTIONS = Options(draws=2048, sobol={"samples": 128, "resamples": 20})
HOSTILE = "<script>document.title='run'</script><img src=x>"
PLAIN = Patient("plain", 71, 100, "left", {"left": Stenosis(ratio_percent=85)})
PATIENTS = [
    PLAIN,
    replace(
        PLAIN,
        id="measured",
        stenoses={"left": Stenosis(throat_mm=0.8, distal_mm=4.7, psv_cm_s=380)},
        diameters_mm={"l_mca": 2.9, "l_pcoa": (0.6, 1.4), "r_pcoa": "absent", "acoa": "unseen"},
        lesions_percent={"r_va": 50.0},
        inflow_ml_min={"r_ica": 300, "l_ica": 70, "ba": 150},
        flow_ml_min={"l_a1": "reversed"},
        velocity_cm_s={"l_mca": 40},
        asymmetry=0.85,
        stump_pressure_mmhg=40,
        observed_increase_percent=64,
        outcome=False,
        notes=HOSTILE,
        other_columns={"Surgeon": HOSTILE},
        remarks=("A first remark on a throat.", "A second remark."),
    ),
    replace(
        PLAIN,
        id="conflict",
        stenoses={"left": Stenosis(ratio_percent=90)},
        inflow_modality="pc_mri",
        inflow_ml_min={"r_ica": 40, "l_ica": 330, "ba": 150},
    ),
    replace(
        PLAIN,
        id="bilateral",
        operated_side="right",
        stenoses={"right": Stenosis(ratio_percent=(85, 95)), "left": Stenosis(ratio_percent=70)},
    ),
]
NAMES = [*(patient.id for patient in PATIENTS), "crowded"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not chromium.PROGRAM:
        pytest.skip("Chromium is not installed")
    opened = chromium.Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def assessed(browser):
    solver = Solver(hemosim.load_network())
    done = {each.id: assess(each, solver, surrogate.load(), OPTIONS) for each in PATIENTS}
    # All that can lengthen the first sheet, at once.
    measured = done["measured"].result
    bilateral = done["bilateral"].result
    answer = measured.what_if["As planned"]
    keys = ["stenoses.left.throat_mm", "inflow_ml_min.r_ica", "inflow_ml_min.l_ica", "asymmetry"]
    crowded = replace(
        measured,
        id="W" * 30,
        draws=replace(measured.draws, settled=False),
        conflicts=keys,
        without=dict.fromkeys(keys, answer) | {"asymmetry": replace(answer, probability=None)},
        what_if=bilateral.what_if,
        which_side_first=bilateral.which_side_first,
    )
    done["crowded"] = replace(done["measured"], result=crowded)
    done["paper"] = paper.assess(PLAIN, solver, surrogate.load(), OPTIONS)
    return done


@pytest.fixture(scope="module")
def out(assessed, tmp_path_factory):
    out = tmp_path_factory.mktemp("pages")
    for name, assessment in assessed.items():
        patient_files.write(out / name, assessment)
    others = [row(HOSTILE, 0.001), row("u", status="unmixed"), FailedRow("bad", "age: missing")]
    cohort_files.write(out, observed_cohort(12) + others, [])
    return out


def numbers(text):
    return [float(number) for number in re.findall(r"[+-]?\d+(?:\.\d+)?", text)]


def roughly(values):
    """To the nearest 5, or beyond 100 the nearest 10."""
    return pytest.approx(values, abs=2.5, rel=0.05)


def increase_of(out, name, outlet):
    draws = np.load(out / name / "draws.npz")
    return draws["flow_increase_percent"][:, list(draws["outlets"]).index(outlet)]


@pytest.mark.parametrize(("name", "side"), [("plain", "left"), ("bilateral", "right")])
def test_the_headline_has_the_chance_the_base_rate_and_the_range(browser, out, name, side):
    headline = browser.open(out / name / "report.html").text(".headline")
    increase = increase_of(out, name, f"{side[0]}_mca")
    expected = [100 * np.mean(increase > 100), 9, 14, *np.percentile(increase, [50, 2.5, 97.5])]
    assert numbers(headline) == roughly(expected)
    assert f"{side} middle cerebral artery" in headline and not browser.each(".alarm")


def test_the_stored_draws_are_those_of_the_result(assessed, out):
    """They were weighed, so the rows count alike only if they were resampled."""
    result = assessed["measured"].result
    draws = np.load(out / "measured/draws.npz")
    assert draws["format_version"] == 2 and draws["matched"].all() and not draws["short"].any()
    doubled = increase_of(out, "measured", "l_mca") > 100
    assert doubled.mean() == pytest.approx(result.hyperperfusion.probability)
    medians = [result.before.flow_ml_min[name].median for name in draws["arteries"]]
    assert np.median(draws["preoperative_flow_ml_min"], axis=0) == pytest.approx(medians, abs=0.01)
    drawn = dict(zip(draws["parameter_names"], draws["parameters"].T, strict=True))
    assert "r_pcoa.diameter_mm" not in drawn and "left.distal_mm" not in drawn
    assert 0.59 < drawn["l_pcoa.diameter_mm"].min() < drawn["l_pcoa.diameter_mm"].max() < 1.41
    assert draws["resistances"].shape == (len(doubled), 7)


def test_a_conflict_leads_with_the_answer_without_each(browser, assessed, out):
    headline = browser.open(out / "conflict/report.html").text(".headline.alarm")
    assert "Conflict: check the right ICA inflow and the left ICA inflow" in headline
    assert "Are the sides swapped?" in headline
    for side in ("right", "left"):
        answer = assessed["conflict"].result.without[f"inflow_ml_min.{side[0]}_ica"]
        clause = re.search(rf"ithout the {side} ICA inflow[^;.]*", headline)[0]
        if answer.probability is None:
            assert "no settled answer" in clause
        else:
            assert numbers(clause) == roughly([100 * answer.probability])
    fits = Page(out / "conflict/report.html").tables["Measurement"]
    assert [each["Fits"] for each in fits] == ["NO", "NO", "yes"]


def test_a_sampler_that_has_not_mixed_comes_before_all_else(browser, out):
    headline = browser.open(out / "crowded/report.html").text(".headline.alarm")
    assert headline.startswith("Do not rely on this page") and "unmixed" in headline
    assert "without the perfusion asymmetry there is no settled answer" in headline


def test_the_first_sheet_answers_the_surgeons_questions(browser, assessed, out):
    result = assessed["bilateral"].result
    browser.open(out / "bilateral/report.html")
    answers = browser.each(".cover td:last-child")
    spreads = (
        result.before.reserve_percent,
        result.clamp.stump_pressure_mmhg,
        result.clamp.mca_flow_percent,
        result.recovered.increase_percent,
    )
    for answer, spread in zip(answers, spreads, strict=False):
        assert numbers(answer) == roughly([spread.median, spread.low, spread.high])
    pressure, staged, order = answers[4:]
    assert 0 <= result.safe_pressure.mmhg - numbers(pressure)[0] < 5
    stages = result.what_if["Staged, first to 70 %: at either stage"]
    assert numbers(staged) == roughly([100 * stages.probability])
    assert order.startswith(f"{result.which_side_first}:")
    cover = browser.text(".cover")
    assert f"Measure next: {result.next_test[0].test}." in cover
    assert "Right stenosis grade 85 to 95 %. Left stenosis grade 70 %." in cover


def test_the_papers_figure_is_given_for_comparison(browser, assessed, out):
    cover = browser.open(out / "plain/report.html").text(".cover")
    line = re.search(r"\(2022\) gives (.*)", cover)[1]
    figure = assessed["plain"].result.paper
    assert numbers(line) == roughly([100 * figure.probability, 100 * figure.unmatched_share])


@pytest.mark.parametrize("name", NAMES)
def test_the_first_sheet_is_plain_and_fits_on_a4(browser, out, name):
    browser.open(out / name / "report.html")
    cover = browser.text("h1, .headline, .cover")
    assert "not a medical device" in cover
    for figure in (out / name / "figures").glob("[ci]*.svg"):
        cover += " ".join(text for text, _, _ in svg_texts(figure.read_bytes()))
    assert not re.findall("draw|throat|sobol|surrogate|sampl", cover, re.IGNORECASE)
    browser.each("section:not(.cover, .new-sheet), footer, .new-sheet :not(h2)", "each.remove()")
    assert browser.sheets() == [A4, A4]  # the second has only its heading


@pytest.mark.parametrize("page", [*(f"{name}/report" for name in [*NAMES, "paper"]), "index"])
def test_nothing_scrolls_sideways_on_a_phone_and_every_figure_shows(browser, out, page):
    browser.open(out / f"{page}.html", chromium.PHONE)
    assert set(browser.each("html, .table", "each.scrollWidth - each.clientWidth")) == {0}
    assert set(browser.each("img", "each.naturalWidth > 0 && each.width > 300")) == {True}
    assert browser.value("performance.getEntriesByType('resource').length") == 0


@pytest.mark.parametrize(("name", "side"), [("measured", "l"), ("bilateral", "r")])
def test_the_circle_is_not_mirrored(browser, assessed, out, name, side):
    result = assessed[name].result
    states = {"before": result.before, "clamped": result.clamp, "after": result.after}
    for when, state in states.items():
        figure = out / name / f"figures/circle-{when}.svg"
        assert figure.read_bytes() in Page(out / name / "report.html").figures.values()
        browser.open(figure)
        words = browser.each("text", "[each.textContent, each.getBoundingClientRect().x]")
        places = {word[0]: x for word, x in words if word in ("left", "right")}
        middle, front = browser.centre("#acoa")
        assert places["r"] < middle < places["l"] and front < browser.centre("#ba")[1]

        def side_of(selector, middle=middle):
            return "r" if browser.centre(selector)[0] < middle else "l"

        for artery in ("r_ica1", "l_ica1", "r_mca", "l_mca", "r_a1", "l_a1"):
            (label,) = browser.each(f"#{artery}-flow", "each.textContent")
            assert [float(label)] == roughly([abs(state.flow_ml_min[artery].median)])
            assert side_of(f"#{artery}-flow") == side_of(f"#{artery}") == artery[0]
        assert bool(browser.each(f"#{side}_ica1-stenosis", "each.id")) == (when != "after")
        if when == "clamped":
            assert side_of("[id$=clamp]") == side
            # Blood crosses the front of the circle towards the clamped side.
            (rightwards,) = browser.each("#acoa-arrow", "each.getScreenCTM().a > 0")
            assert rightwards == (side == "l")


def test_all_that_was_entered_is_shown_beside_how_it_was_drawn(browser, assessed, out):
    page = Page(out / "measured/report.html")
    diameters = {each["Diameter (mm)"].split(",")[0]: each for each in page.tables["Diameter (mm)"]}
    entered = {name: each["Entered"] for name, each in diameters.items()}
    given = {"left MCA": "2.9", "left PCoA": "0.6 to 1.4", "right PCoA": "absent", "ACoA": "unseen"}
    assert len(entered) == 22 and entered == dict.fromkeys(entered, "ASSUMED") | given
    draws = np.load(out / "measured/draws.npz")
    acoa = draws["parameters"][:, list(draws["parameter_names"]).index("acoa.diameter_mm")]
    drawn = numbers(diameters["ACoA"]["As drawn (95 % range)"])
    assert drawn == pytest.approx(np.percentile(acoa, [50, 2.5, 97.5]), abs=0.051)
    lesions = {each["Stenosis"]: each["Entered"] for each in page.tables["Stenosis"]}
    assert lesions["left stenosis throat (mm)"] == "0.8"
    assert lesions["right vertebral lesion (%)"] == "50"
    fits = assessed["measured"].result.measurements.values()
    measured = [each["Entered"] for each in page.tables["Measurement"]]
    assert measured == ["300", "70", "150", "reversed", "40", "380", "0.85", "40"]
    for each, fit in zip(page.tables["Measurement"], fits, strict=True):
        median, _, _ = numbers(each["Simulated (95 % range)"])
        assert median == pytest.approx(fit.simulated.median, abs=0.5)
    text = browser.open(out / "measured/report.html").text()
    for words in ("Read the 2 remarks", *PATIENTS[1].remarks, "redone with the full solver"):
        assert words in text


@pytest.mark.parametrize(("page", "times"), [("measured/report.html", 2), ("index.html", 1)])
def test_users_text_is_shown_and_never_run(browser, out, page, times):
    assert browser.open(out / page).text().count(HOSTILE) == times
    assert browser.value("document.title") != "run" and not browser.each("img[src=x]")


@pytest.mark.parametrize("width", [chromium.DESK, chromium.PHONE])
def test_the_index_sorts_by_value_with_gaps_last(browser, out, width):
    def sorted_by(column):
        browser.click(f".sortable th:nth-child({column}) button")
        return browser.each(".sortable td:first-child")

    browser.open(out / "index.html", width)
    chances = {each.id: each.probability for each in observed_cohort(12)} | {HOSTILE: 0.001}
    expected = sorted(chances.values())
    for order in (expected, expected[::-1]):
        *names, last = sorted_by(3)
        assert [chances[name] for name in names] == order and last == "u"
    assert sorted_by(1)[1:-1] == [f"P{number}" for number in range(1, 13)]


def test_the_ranking_has_the_highest_chance_on_top(out):
    rows = {each.id: each.probability for each in observed_cohort(12)}
    texts = svg_texts((out / "cohort-figures/ranking-chance.svg").read_bytes())
    downwards = [text for text, _, _ in sorted(texts, key=lambda each: each[2])]
    assert [rows[name] for name in downwards if name in rows] == sorted(rows.values(), reverse=True)
    assert "u" not in downwards
