"""The default method: its prior, its inference against plain weights, and its answers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import surrogate
from hemosim.cerebral import variables
from tests.support import reference_cohort
from tests.support import virtual_patients as virtual
from tests.support.virtual_patients import NETWORK, patient, simulate, steady_circulation
from uq import posterior
from uq.patients.bayesian import assessment, inference, next_test, population, questions
from uq.patients.bayesian.measurements import Likelihood, measurements_of
from uq.patients.bayesian.prior import Prior
from uq.patients.bayesian.states import Simulation
from uq.patients.options import Options
from uq.patients.patient import Stenosis
from uq.patients.predictors import Solver
from uq.patients.result import BayesianResult, PatientResult
from uq.patients.sensitivity import log_ratio

QUICK = Options(draws=2040, sobol={"samples": 64, "resamples": 10})
OLD_MODEL = Path(__file__).parents[1] / "stored/format-1/circulation"


@pytest.fixture(scope="module")
def assess():
    shipped = surrogate.load()

    def run(record, model=shipped, options=QUICK):
        return assessment.assess(record, Solver(NETWORK), model, options).result

    return run


def infer(record, count=2040, seed=0):
    return inference.infer(Prior(record, NETWORK.viscosity), steady_circulation(), count, seed)


def chance(record):
    return np.mean(infer(record).increase_percent > 100)


def drawn(record, name, count=20_000):
    return simulate(record, count, np.random.default_rng(0)).subjects.quantities[name]


def test_the_circles_variants_are_as_common_as_in_people():
    sizes = simulate(patient(70.0), 20_000, np.random.default_rng(0)).subjects.quantities
    missing = {name: sizes[f"{name}.diameter_mm"] < 1 for name in variables.ARTERIES}
    others = np.any([missing[name] for name in ("acoa", "r_a1", "l_a1", "r_p1", "l_p1")], axis=0)
    assert np.mean(~others & ~missing["r_pcoa"] & ~missing["l_pcoa"]) == pytest.approx(
        0.119, abs=0.02
    )
    assert np.mean(~others & missing["r_pcoa"] & missing["l_pcoa"]) == pytest.approx(
        0.278, abs=0.03
    )
    assert missing["l_pcoa"][missing["l_p1"]].mean() < 0.05
    together = np.corrcoef(sizes["l_ica2.diameter_mm"], sizes["l_mca.diameter_mm"])[0, 1]
    assert together == pytest.approx(0.5, abs=0.05)


def test_diameters_are_drawn_as_plain_weights_on_the_population_give():
    entered = {"l_ica1": 3.6, "l_mca": 2.6, "acoa": 0.8, "l_p1": 1.2, "l_a1": (1.0, 1.8)}
    people = simulate(patient(70.0), 400_000, np.random.default_rng(1)).subjects.quantities
    errors = [entered[name] - people[f"{name}.diameter_mm"] for name in list(entered)[:4]]
    covariance = 0.47**2 * (0.4 + 0.6 * np.eye(4))
    weights = stats.multivariate_normal(cov=covariance).pdf(np.transpose(errors))
    weights *= (people["l_a1.diameter_mm"] > 1.0) & (people["l_a1.diameter_mm"] < 1.8)
    ours = simulate(patient(70.0, diameters_mm=entered), 20_000, np.random.default_rng(0))
    for name in [
        *(f"{each}.diameter_mm" for each in [*entered, "l_pcoa", "r_mca"]),
        "demand.total",
    ]:
        mean = np.average(people[name], weights=weights)
        sd = np.sqrt(np.cov(people[name], aweights=weights))
        assert ours.subjects.quantities[name].mean() == pytest.approx(mean, abs=0.25 * sd), name
        assert ours.subjects.quantities[name].std() == pytest.approx(sd, rel=0.15), name


@pytest.mark.parametrize(
    ("entered", "pixel_mm", "low", "high"),
    [
        ("absent", None, 0.1, 0.1),
        ("unseen", 0.4, 0.1, 0.8),
        ((0.6, 1.4), None, 0.6, 1.4),
        ((1.2, 1.2), None, 1.2, 1.2),
        (1.7, 0.0, 1.7, 1.7),
        (6.5, 0.2, 5.9, 7.1),
    ],
)
def test_a_diameter_stays_within_what_was_entered(entered, pixel_mm, low, high):
    record = patient(70.0, diameters_mm={"l_pcoa": entered}, pixel_mm=pixel_mm)
    diameters = drawn(record, "l_pcoa.diameter_mm")
    assert low - 1e-9 <= diameters.min() and diameters.max() <= high + 1e-9


def test_an_anomaly_says_little_of_the_other_arteries():
    record = patient(70.0, diameters_mm={"r_va": "absent", "r_ica1": 1.2}, pixel_mm=0.2)
    assert np.median(drawn(record, "l_mca.diameter_mm")) > 2.4


@pytest.mark.parametrize(
    ("lesion", "low", "high"),
    [
        (Stenosis(ratio_percent=70.0), 56, 81),
        (Stenosis(ratio_percent=(70.0, 79.0)), 70.2, 78.8),
        (Stenosis(throat_mm=0.9, distal_mm=4.5), 69, 88),
        (Stenosis(throat_mm=(0.8, 1.0), distal_mm=4.5), 77.9, 82.1),
    ],
)
def test_a_grade_is_drawn_near_what_was_entered(lesion, low, high):
    ends = np.percentile(drawn(patient(lesion), "left.ratio_percent"), [2.5, 97.5])
    np.testing.assert_allclose(ends, [low, high], atol=0.7)


def test_the_reference_cohort_lies_in_every_band():
    found = reference_cohort.figures(100, 200, np.random.default_rng(0))
    for name, band in reference_cohort.BANDS.items():
        assert band is None or band[0] <= found[name] <= band[1], name


def test_poor_collaterals_raise_the_risk():
    reference = chance(patient(85.0))
    for record in (
        patient(85.0, 70.0),
        patient(85.0, 100),
        patient(85.0, diameters_mm={"acoa": "absent"}),
        patient(85.0, diameters_mm={"r_a1": "absent"}),
        patient(85.0, diameters_mm={"l_a1": "absent", "l_pcoa": "absent"}),
        patient(85.0, lesions_percent={"r_ica2": 80.0}),
    ):
        assert chance(record) > 1.3 * reference
    thin = {"r_p2": 1.4, "r_a2": 1.7}
    assert chance(patient(30.0, diameters_mm=thin)) == 0


def outflows(left_share):
    flows = dict(zip(variables.OUTLETS, [60.0, 60.0, 130.0, 130.0, 55.0, 55.0], strict=True))
    return flows | {"l_a2": 60 * left_share, "l_mca": 130 * left_share}


@pytest.mark.parametrize(
    ("key", "benign", "ominous"),
    [
        ("outflow_ml_min", outflows(1.0), outflows(0.6)),
        ("perfusion_ml_100g_min", {"r_mca": 50.0, "l_mca": 50.0}, {"r_mca": 50.0, "l_mca": 32.0}),
        ("velocity_cm_s", {"r_mca": 55.0, "l_mca": 55.0}, {"r_mca": 65.0, "l_mca": 25.0}),
        ("flow_ml_min", {"l_a1": -80.0}, {"l_a1": 20.0}),
        ("flow_ml_min", {"l_a1": "reversed"}, {"l_a1": "forward"}),
        ("asymmetry", 1.0, 0.65),
        ("reserve_percent", 40.0, -5.0),
        ("stump_pressure_mmhg", 70.0, 25.0),
    ],
)
def test_each_measurement_moves_the_answer_the_right_way(key, benign, ominous):
    low, high = (infer(patient(85.0, **{key: each})).increase_percent for each in (benign, ominous))
    assert np.median(high) > np.median(low) + 12


def test_duplex_velocities_alone_grade_a_stenosis():
    def grade(psv, edv):
        inferred = infer(patient(Stenosis(psv_cm_s=psv, edv_cm_s=edv)))
        return np.median(
            inferred.simulation.subjects.quantities["left.ratio_percent"][inferred.rows]
        )

    assert 45 < grade(150, 35) < 60 < grade(225, 70) < 72 < grade(310, 125) < 82 < grade(480, 200)


def test_the_sampler_agrees_with_plain_weights():
    flows = {"r_ica": 330.0, "l_ica": 70.0, "ba": 150.0}
    record = patient(80.0, inflow_ml_min=flows, reserve_percent=0.0)
    prior = Prior(record, NETWORK.viscosity)
    likelihood = Likelihood(measurements_of(record))
    points = np.random.default_rng(0).standard_normal((100_000, len(prior.factors) + 1))
    plain = Simulation(prior, steady_circulation(), points)
    log_weights = likelihood.log_likelihood(plain)
    values = log_ratio(plain.increase_percent)
    mean = np.average(values, weights=np.exp(log_weights))
    sd = np.sqrt(np.cov(values, aweights=np.exp(log_weights)))

    inferred = infer(record, 8000)
    error = sd * np.sqrt(1 / inferred.effective + 1 / posterior.effective_size(log_weights))
    assert inferred.mixed and abs(mean - values.mean()) > 20 * error
    assert log_ratio(inferred.increase_percent).mean() == pytest.approx(mean, abs=4 * error)
    assert log_ratio(inferred.increase_percent).std() == pytest.approx(sd, rel=0.06)


def test_the_truth_of_virtual_patients_falls_evenly_among_the_draws():
    subjects = list(virtual.virtual_patients(2, np.random.default_rng(0), size=12))
    ranks = [
        np.mean(infer(each.full, 512).increase_percent < each.increase_percent) for each in subjects
    ]
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    true = [each.increase_percent for each in subjects]
    assert np.ptp(true) > 50


def test_a_predicted_gain_is_the_one_that_weighing_gives():
    inferred = infer(patient(80.0), 8000)
    simulation = inferred.simulation
    predicted = {test.test: test.variance_removed for test in next_test.ranked(inferred, 8000, 0)}
    assert list(predicted.values()) == sorted(predicted.values(), reverse=True)
    outcome = log_ratio(simulation.increase_percent)
    (reserve,) = measurements_of(patient(80.0, reserve_percent=0.0))
    true = simulation.reserve_percent
    means = [
        np.average(outcome, weights=np.exp(replace(reserve, value=reading).log_likelihood(true)))
        for reading in reserve.reading(true[:2000], np.random.default_rng(1))
    ]
    assert predicted["acetazolamide test"] == pytest.approx(np.var(means) / outcome.var(), abs=0.05)
    assert (
        predicted["finer angiogram of the ACoA"]
        > 0.1
        > predicted["finer angiogram of the right P1"]
    )


def test_readings_that_say_nothing_remove_no_variance():
    random = np.random.default_rng(0)
    assert next_test.explained_share(random.normal(size=(2000, 5)), random.normal(size=2000)) < 0.02


def test_the_draws_have_the_flows_that_were_measured(assess):
    flows = {"r_ica": 340.0, "l_ica": 90.0, "ba": 150.0}
    result = assess(patient(80.0, inflow_modality="pc_mri", inflow_ml_min=flows))
    assert result.status == "ok" and result.solver_check.passed
    for name, artery in (("r_ica", "r_ica1"), ("l_ica", "l_ica1"), ("ba", "ba")):
        assert result.before.flow_ml_min[artery].median == pytest.approx(flows[name], rel=0.1)
        assert result.inflow_ml_min[name].predicted == result.before.flow_ml_min[artery].median
    assert result.before.pressure_mmhg["arm"].mean == pytest.approx(100, abs=0.5)
    assert result.clamp.flow_ml_min["l_ica1"].high < 0.5
    assert result.clamp.stump_pressure_mmhg.median < result.before.pressure_mmhg["l_ica1"].median
    assert result.clamp.mca_flow_percent.high < 100
    assert 0 < result.recovered.increase_percent.median < result.flow_increase_percent.median
    assert (
        200
        < result.recovered.flow_ml_min["l_ica1"].median
        < result.after.flow_ml_min["l_ica1"].median
    )


def test_swapped_carotids_are_a_conflict_with_the_answer_without_each(assess):
    flows = {"r_ica": 40.0, "l_ica": 340.0, "ba": 150.0}
    record = patient(90.0, inflow_modality="pc_mri", inflow_ml_min=flows)
    result = assess(record)
    assert result.status == "conflict"
    assert {"inflow_ml_min.r_ica", "inflow_ml_min.l_ica"} <= set(result.conflicts)
    assert list(result.without) == result.conflicts
    assert result.measurements["inflow_ml_min.ba"].agrees


def test_a_grade_that_the_flow_denies_is_named_with_it(assess):
    flows = {"r_ica": 430.0, "l_ica": 30.0, "ba": 200.0}
    result = assess(patient(70.0, inflow_modality="pc_mri", inflow_ml_min=flows))
    assert result.conflicts == ["inflow_ml_min.l_ica", "stenoses.left.ratio_percent"]
    without_flow, without_grade = (each.median_increase_percent for each in result.without.values())
    assert without_flow < result.flow_increase_percent.median < without_grade


def test_a_sampler_that_has_not_mixed_is_not_ok(assess, monkeypatch):
    monkeypatch.setattr(posterior, "MAX_MOVES", 2)
    monkeypatch.setattr(posterior, "FEWEST_FINAL_MOVES", 2)
    result = assess(patient(85.0, outflow_ml_min=outflows(0.6)))
    assert result.status == "unmixed" and result.as_stored()["status"] == "unmixed"


def test_the_safe_pressure_is_the_highest_with_a_chance_under_five_per_cent():
    simulation = simulate(patient(85.0), 4000, np.random.default_rng(0))
    safe = questions.safe_pressure(simulation).mmhg

    def chance_at(pressure):
        after = simulation.held(simulation.before, simulation.reopened, pressure)
        return np.mean(after.territory("l_mca") > 2 * simulation.before.territory("l_mca"))

    assert chance_at(safe - 0.2) <= 0.05 < chance_at(safe + 1.2)
    hopeless = simulate(patient(99.0, 100), 500, np.random.default_rng(0))
    assert questions.safe_pressure(hopeless).mmhg is None


def test_staging_pressure_and_the_order_of_sides(assess):
    result = assess(patient(90.0, 80.0, diameters_mm={"acoa": "unseen"}))
    chances = {name: each.probability for name, each in result.what_if.items()}
    planned = chances["As planned"]
    assert planned == pytest.approx(result.hyperperfusion.probability, abs=0.02)
    assert chances["Staged, first to 70 %: at either stage"] < 0.85 * planned
    assert (
        chances["Mean pressure -20 mmHg after surgery"]
        < planned
        < chances["Mean pressure +20 mmHg after surgery"]
    )
    either = {
        side: chances[f"The {side} side first: at either operation"] for side in variables.SIDES
    }
    assert result.which_side_first == "right" and either["right"] < either["left"]
    assert result.unseen["acoa"].absent.probability > result.unseen["acoa"].present.probability


def test_a_mild_stenosis_is_no_candidate_to_go_first(assess):
    result = assess(patient(85.0, (0.0, 50.0)))
    assert result.which_side_first is None and "side first" not in " ".join(result.what_if)


def test_a_result_is_read_back_whole(assess, tmp_path):
    record = patient(
        (70.0, 79.0), flow_ml_min={"l_a1": "reversed"}, lesions_percent={"r_va": 100.0}
    )
    result = assess(record)
    assert (result.inputs["left.ratio_percent"].low, result.inputs["left.ratio_percent"].high) == (
        70,
        79,
    )
    assert abs(result.before.flow_ml_min["r_va"].mean) < 0.1
    result.write(tmp_path / "result.json")
    stored = PatientResult.read(tmp_path / "result.json")
    assert isinstance(stored, BayesianResult)
    assert replace(stored, provenance=result.provenance) == result


def test_the_solver_gives_the_surrogates_answer(assess):
    options = Options(draws=256, sobol={"samples": 16, "resamples": 10})
    by_solver, by_surrogate = (
        assess(patient(85.0), None, options),
        assess(patient(85.0), options=options),
    )
    assert by_solver.provenance.answered_by == "solver" and by_solver.solver_check is None
    assert by_solver.flow_increase_percent.mean == pytest.approx(
        by_surrogate.flow_increase_percent.mean, abs=0.1
    )


def test_a_wrong_surrogate_is_set_aside(assess):
    model = surrogate.load()

    class Wrong:
        fingerprint, has_paths, contains = model.fingerprint, True, model.contains

        def predict(self, inputs):
            return (
                model.predict(inputs)
                * np.where(variables.intact(inputs).all(axis=1), 1.05, 1)[:, None]
            )

    result = assess(patient(85.0), Wrong(), Options(draws=128, sobol={"samples": 16}))
    assert not result.solver_check.passed and result.provenance.answered_by == "solver"


def test_a_model_of_the_first_release_says_which_paths_it_lacks(assess):
    old = surrogate.load(OLD_MODEL)
    result = assess(patient(85.0), old, Options(draws=512, sobol={"samples": 16}))
    assert result.provenance.answered_by == "surrogate" and result.draws.outside_domain < 10
    assert "without the leptomeningeal, ophthalmic and cerebellar paths" in " ".join(result.remarks)
    flows = {name: flow.mean for name, flow in result.before.flow_ml_min.items()}
    assert flows["r_va"] + flows["l_va"] == pytest.approx(flows["ba"], abs=0.01)


@pytest.mark.parametrize(("age", "pressure"), [(18, 50), (105, 170)])
def test_every_patient_that_can_be_entered_gets_an_answer(assess, age, pressure):
    sizes = {"l_a1": "absent", "acoa": "absent", "l_pcoa": "absent", "r_mca": 0.5, "ba": 9.0}
    record = patient(99.0, 100, age, pressure, diameters_mm=sizes, lesions_percent={"l_mca": 100.0})
    result = assess(record, options=Options(draws=64, sobol={"samples": 16}))
    assert result.draws.unmatched == 0 and np.isfinite(result.flow_increase_percent.median)


def test_the_prior_is_a_distribution():
    assert np.linalg.eigvalsh(population.score_correlations()).min() > 0.1
    for artery in variables.ARTERIES:
        assert (np.diff(population.diameter_knots(artery)) > 0).all(), artery
