import csv

import nibabel
import numpy as np
import pytest
import yaml
from scipy import stats

from hemosim.cerebral import variables
from hemosim.physics import stenosis
from imaging.geometry import circle, patient_file, variants
from imaging.labels import LabelMap
from imaging.numberings import ACA, ICA, MCA, PCOA
from tests.support import geometry_oracles, phantoms
from uq.patients.intake import read_intake
from workflows.folder import Folder
from workflows.reports import Reports


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def narrowed(height):
    """A cosine lesion 14 mm long, from 4.4 mm down to 1.6 mm."""
    return 4.4 - 2.8 * np.where(
        abs(height + 45) < 7, 0.5 + 0.5 * np.cos(np.pi * (height + 45) / 7), 0
    )


@pytest.fixture(scope="module")
def whole():
    return phantoms.label_map(phantoms.circle_of_willis(narrowed))


@pytest.fixture
def measure(tmp_path):
    def run(image):
        nibabel.save(image, tmp_path / "map.nii")
        return circle.measure(LabelMap(tmp_path / "map.nii"))

    return run


def test_tube_phantoms(tmp_path):
    diameters, lengths = geometry_oracles.phantom_errors(tmp_path, 0)
    assert diameters.max() <= 0.12 and lengths.max() <= 5


def test_the_diameter_is_that_of_equal_resistance(measure):
    diameters = np.linspace(2, 4, phantoms.POINTS)
    found = measure(phantoms.label_map([(MCA[0], phantoms.arc(45, 40, 1), diameters)]))
    assert found.diameters["r_mca"] == pytest.approx(np.mean(diameters**-4.0) ** -0.25, abs=0.1)


def test_a_whole_circle_is_split_at_its_branch_points(measure, whole):
    found = measure(whole)
    sizes = {
        "ica1": 4.4,
        "ica2": 4.4,
        "mca": 3.0,
        "a1": 2.2,
        "a2": 2.2,
        "p1": 2.0,
        "p2": 2.0,
        "pcoa": 1.5,
        "ba": 3.4,
    }
    for name, diameter in found.diameters.items():
        assert diameter == pytest.approx(
            sizes.get(name.split("_")[-1], 1.6), abs=0.3 if name == "acoa" else 0.15
        ), name
    # From the parent's wall to the branch, or from the branch to the end.
    for name, length in {
        "a1": 15.8 - 2.2 + 2.8,
        "p1": 10.2 - 1.7,
        "ica2": 9.0,
        "mca": 26 - 2.2,
    }.items():
        assert found.lines[f"r_{name}"].length == pytest.approx(length, abs=1.5), name
    assert set(variants.classify(found).values()) == {"present", "complete"}


def test_a_narrowed_carotid(measure, whole):
    found = measure(whole).narrowings
    assert list(found) == ["left"] and found["left"].grade == "moderate"
    assert (found["left"].throat_mm, found["left"].distal_mm) == pytest.approx((1.6, 4.4), abs=0.12)
    assert found["left"].viscous_resistance == pytest.approx(
        14 * stenosis.resistance_per_mm(1.6, 4.4, variables.VISCOSITY), rel=0.25
    )


def test_axis_order_flips_and_units_change_nothing(measure, whole):
    turned = whole.as_reoriented([[2, -1], [0, 1], [1, -1]])
    in_metres = nibabel.Nifti1Image(
        turned.get_fdata()[..., None], turned.affine / [[1000], [1000], [1000], [1]]
    )
    in_metres.header.set_xyzt_units("meter")
    assert measure(in_metres).diameters == pytest.approx(measure(whole).diameters, abs=0.03)


def test_unequal_voxels(measure):
    found = measure(phantoms.label_map([(MCA[1], phantoms.arc(30, 20, 3), 3.0)], (0.3, 0.3, 0.7)))
    assert (found.diameters["l_mca"], found.pixel_mm) == pytest.approx((3.0, 0.3), abs=0.08)


def test_cut_missing_and_thin_vessels(measure):
    tubes = [tube for tube in phantoms.circle_of_willis() if tube[0] != PCOA[0]]
    tubes = [
        (label, points[400:] if label == ACA[1] else points, size) for label, points, size in tubes
    ]
    found = measure(phantoms.label_map(tubes).slicer[30:])
    arteries = yaml.safe_load(patient_file.text("x", found))["arteries"]
    assert set(arteries["l_mca"]) == {"diameter_mm"} and set(arteries["r_mca"]) == {
        "diameter_mm",
        "length_mm",
    }
    assert (arteries["r_pcoa"], arteries["l_a1"]) == (
        {"diameter_mm": "unseen"},
        {"diameter_mm": "absent"},
    )
    found.diameters["l_p1"] = 0.29 * found.diameters["r_p1"]
    states = variants.classify(found)
    assert [states[name] for name in ("l_a1", "r_pcoa", "l_p1", "r_p1", "front")] == [
        "absent",
        "absent",
        "hypoplastic",
        "present",
        "incomplete",
    ]


def test_prevalences_get_the_papers_p_values():
    assert variants.significance(19, 53, 16, 27) == ("chi-square", pytest.approx(0.046, abs=5e-4))
    assert variants.significance(12, 40, 22, 40) == ("chi-square", pytest.approx(0.024, abs=5e-4))
    assert variants.significance(4, 4, 0, 4) == (
        "Fisher",
        pytest.approx(2 * stats.hypergeom(8, 4, 4).pmf(4)),
    )


def test_from_a_folder_of_maps_to_reports(hemosim_cli, whole, tmp_path):
    (tmp_path / "maps").mkdir()
    data = np.asarray(whole.dataobj)
    out = tmp_path / "out"
    for name, gone in (("=a", []), ("b.1", [MCA[0], ICA[0], PCOA[1]])):
        nibabel.save(
            nibabel.Nifti1Image(data * ~np.isin(data, gone), whole.affine),
            tmp_path / f"maps/{name}.nii.gz",
        )
    (tmp_path / "groups.csv").write_text("Title\nID;Sex\n=a;F\nb.1;M\n")
    arguments = [
        "measure",
        f"labels={tmp_path / 'maps'}",
        f"groups={tmp_path / 'groups.csv'}",
        f"out={out}",
    ]
    hemosim_cli(*arguments)
    assert [(row["id"], row["l_pcoa"]) for row in table(out / "variants.csv")] == [
        ("'=a", "present"),
        ("b.1", "absent"),
    ]
    assert {
        (row["with_a"], row["with_b"])
        for row in table(out / "prevalence.csv")
        if row["finding"] == "pcoa"
    } == {("0", "1")}
    for path in out.glob("patients/*.yaml"):
        path.write_text(
            path.read_text()
            .replace("\nage:", "\nage: 70")
            .replace("mmhg:", "mmhg: 95")
            .replace("side:", "side: left")
        )
    hemosim_cli(*arguments, "voxel_mm=0.41")
    assert (
        "age: 70" in (out / "patients/=a.yaml").read_text()
        and (out / "patients/=a.yaml.new").exists()
    )
    error = hemosim_cli(
        "assess",
        f"patient={out / 'patients'}",
        "draws=256",
        "sobol.samples=16",
        f"out={out}",
        status=1,
    ).err
    assert "with no right MCA" in error and [
        row["status"] for row in table(out / "cohort.csv")
    ] == ["ok", "error"]
    # The reports now lie among the patient files, and are not taken for something passed over.
    reports = Reports(Folder(out), out / "patients")
    (note,) = read_intake(reports.source, reports.is_result).notes
    assert note.endswith("were not read: =a.yaml.new, b.1.yaml.new.")


def _header(image, path, **fields):
    nibabel.save(image, path)
    header = nibabel.Nifti1Header(path.read_bytes()[:348])
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock + path.read_bytes()[348:])


@pytest.mark.parametrize(
    ("data", "fields", "message"),
    [
        (np.zeros((9, 9, 9)), {}, "empty"),
        (np.full((9, 9, 9), 99), {}, "unknown labels"),
        (np.full((9, 9, 9), 2.5), {}, "unknown labels"),
        (np.ones((9, 9, 9, 2)), {}, "4D"),
        (np.full((9, 9, 9), 5), {"pixdim": [1, 0, 0, 0, 1, 1, 1, 1]}, "voxel size is missing"),
        (np.full((9, 9, 9), 5), {"sform_code": 0, "qform_code": 0}, "voxel size"),
        (np.full((9, 9, 9), 5), {"dim": [3, 30000, 30000, 30000, 1, 1, 1, 1]}, "limit"),
        (np.full((9, 9, 9), 5), {"dim": [3, 90, 90, 90, 1, 1, 1, 1]}, "cannot be read"),
    ],
)
def test_a_bad_map_gets_a_clear_error(hemosim_cli, tmp_path, data, fields, message):
    _header(nibabel.Nifti1Image(data.astype("f4"), np.eye(4)), tmp_path / "bad.nii", **fields)
    error = hemosim_cli(
        "measure", f"labels={tmp_path / 'bad.nii'}", f"out={tmp_path / 'o'}", status=1
    ).err
    assert "bad.nii" in error and message in error


def test_variants_of_the_organisers_crops_are_the_published_ones(shared, hemosim_cli, tmp_path):
    hemosim_cli("measure", f"labels={geometry_oracles.MASKS / 'topcow_roi'}", f"out={tmp_path}")
    published = {
        row["subject"]: row
        for row in table(geometry_oracles.MASKS / "reference/variants_published.csv")
    }
    rows = table(tmp_path / "variants.csv")
    assert len(rows) == 6
    for row in rows:
        theirs = [
            published[row["id"][-3:]][name] == "1"
            for name in ("L-A1", "R-A1", "Acom", "L-Pcom", "R-Pcom", "L-P1", "R-P1")
        ]
        assert [row[name] != "absent" for name in variants.SEGMENTS] == theirs


def test_real_diameters_are_near_the_independent_table(shared, hemosim_cli, tmp_path):
    hemosim_cli("measure", f"labels={geometry_oracles.MASKS / 'topbrain_ct'}", f"out={tmp_path}")
    for errors in geometry_oracles.table_errors(tmp_path / "patients").values():
        assert len(errors) > 25 and np.abs(errors).mean() <= 0.35


@pytest.mark.parametrize(("gap_mm", "fault"), [((-42, -38), "has a gap"), ((-61, 1), "is only a")])
def test_a_gap_in_a_carotid_is_pointed_out(hemosim_cli, tmp_path, gap_mm, fault):
    low, high = gap_mm
    tubes = phantoms.circle_of_willis(lambda height: 4.4 * ((height < low) | (height > high)))
    image = phantoms.label_map(tubes)
    nibabel.save(image, tmp_path / "gap.nii")
    printed = hemosim_cli("measure", f"labels={tmp_path / 'gap.nii'}", f"out={tmp_path}").out
    for text in (printed, (tmp_path / "patients/gap.yaml").read_text()):
        assert f"The left ICA's label {fault}" in text and "right ICA" not in text


def test_a_voxel_size_for_one_map_is_said_to_replace_anothers(hemosim_cli, whole, tmp_path):
    nibabel.save(whole, tmp_path / "sound.nii")
    nibabel.save(nibabel.Nifti1Image(whole.dataobj, np.eye(4)), tmp_path / "bare.nii")
    printed = hemosim_cli("measure", f"labels={tmp_path}", "voxel_mm=0.5", f"out={tmp_path}").out
    note = "voxel_mm=0.5 has replaced the header's own 0.4 x 0.4 x 0.4 mm."
    assert f"Note: sound: {note}" in printed and "Note: bare" not in printed
    assert note in (tmp_path / "patients/sound.yaml").read_text()
