"""BGEN and PGEN files, against their makers' truth files, plink2, and writers made from the specifications."""

import os
import resource
import shutil
import struct

import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import run_pansurv
from genotype_files import (
    SCORES,
    STUDY,
    people,
    plink2,
    plink_files,
    random_bgen_variant,
    write_bgen,
    write_vcf,
)
from imported import import_error, import_study, write_files

BGEN = STUDY.replace("g.bed", "g.bgen")
PGEN = STUDY.replace("g.bed", "g.pgen")


def assert_columns(cohort, truth, tolerance=1e-6):
    assert cohort.columns.keys() == truth.keys()
    for name, values in truth.items():
        np.testing.assert_allclose(
            np.array(cohort.columns[name], float), values, atol=tolerance, err_msg=name
        )


def random_bgen(folder, shapes, samples=21, **options):
    random = np.random.default_rng(len(shapes))
    variants, truth = [], {}
    for v, (ploidies, count, bits, phased) in enumerate(shapes):
        data, copies = random_bgen_variant(random, samples, ploidies, count, bits, phased)
        alleles = ["A", "G", "GT" * 400, "C"][:count] if v == 2 else ["A", "G", "GT", "C"][:count]
        variants.append(("01", f"rs{v}", v + 1, alleles, data))
        truth |= {f"rs{v}_{allele}": copies[:, a] for a, allele in enumerate(alleles)}
    write_files(folder, people(range(samples)))
    write_bgen(folder / "g.bgen", [str(i) for i in range(samples)], variants, **options)
    return truth


@pytest.mark.parametrize("compressed, index, ranks", [(True, True, 3), (False, False, 1)])
def test_bgen_of_any_precision_ploidy_and_alleles(tmp_path, compressed, index, ranks):
    shapes = [([[2], [1, 2], [1, 2, 3, 4]][b % 3], 2 + b // 3 % 3, b, b % 2) for b in range(1, 33)]
    shapes += [([2], 2, bits, phased) for bits in (8, 16) for phased in (0, 1)]
    truth = random_bgen(tmp_path, shapes, compressed=compressed, index=index)
    assert_columns(import_study(tmp_path, BGEN + f"columns = {' '.join(truth)}\n", ranks=ranks), truth)


@pytest.mark.parametrize(
    "samples, dosages, alleles, ranks", [(256, False, 20, 1), (1203, False, 5, 2), (1203, True, 2, 3)]
)
def test_pgen_in_each_of_its_encodings(tmp_path, samples, dosages, alleles, ranks):
    ids = [f"p{i}" for i in range(samples)]
    truth = write_vcf(tmp_path / "g.vcf", np.random.default_rng(samples), ids, 120, dosages, alleles)
    plink2(tmp_path, "--vcf g.vcf", "dosage=DS" * dosages, "--make-pgen", "vzs" * dosages, out="g")
    types = np.fromfile(tmp_path / "g.pgen", np.uint8)[20:140]
    # At 256 people, the ids in lists grow to two bytes.
    assert set(types & 7) >= ({0, 1, 4, 6, 7} if samples == 256 else {0, 1, 2, 3, 4, 6, 7})
    assert not dosages or {0, 1, 3} <= set(types >> 5 & 3)
    # The cohort is in another order, lacks one sample, and has someone who was not genotyped.
    study = PGEN + f"columns = {' '.join(truth)}\n"
    cohort = import_study(tmp_path, study, people(["nobody", *ids[:0:-1]]), ranks=ranks)
    assert ("features/genes/calls" in cohort.data) != dosages
    truth = {name: np.append(np.nan, copies[:0:-1]) for name, copies in truth.items()}
    assert_columns(cohort, truth)
    if dosages:
        rounded = import_study(tmp_path, PGEN + "hard_calls = yes\n")
        assert "features/genes/calls" in rounded.data
        assert_columns(
            rounded, {name: copies.round() for name, copies in truth.items() if name.endswith("G")}
        )


def fixed_width_pgen(folder, mode, samples=37, variants=11):
    """Writes mode 2 (calls), 3 (and dosages) or 4 (and their phases), and returns the copies of ALT."""
    random = np.random.default_rng(mode)
    calls = random.integers(0, 4, (variants, samples))
    dosages = np.where(calls == 3, 0xFFFF, np.abs(calls * 2**14 - random.integers(0, 1500, calls.shape)))
    padded = np.pad(calls, [(0, 0), (0, -samples % 4)]).reshape(variants, -1, 4)
    parts = [(padded << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8), dosages.astype("<u2").view(np.uint8)]
    parts.append(np.where(calls == 3, -(2**15), 0).astype("<i2").view(np.uint8))
    # The last byte says that a bit for each variant, on its REF allele, comes before the records.
    header = b"\x6c\x1b" + struct.pack("<BIIB", mode, variants, samples, 0xC0 if mode == 2 else 0x40)
    files = {
        "g.pgen": header + bytes(-(-variants // 8) * (mode == 2)) + np.hstack(parts[: mode - 1]).tobytes(),
        "g.pvar": "#CHROM POS ID REF ALT\n" + "".join(f"1 {v + 1} rs{v} A G\n" for v in range(variants)),
        "g.psam": "#IID SEX\n" + "".join(f"p{i} 1\n" for i in range(samples)),
    }
    write_files(folder, files | people(f"p{i}" for i in range(samples)))
    return np.where(calls == 3, np.nan, calls if mode == 2 else dosages / 2**14)


@pytest.mark.parametrize("mode", [2, 3, 4])
def test_pgen_of_fixed_width(tmp_path, mode):
    copies = fixed_width_pgen(tmp_path, mode)
    truth = {f"rs{v}_G": row for v, row in enumerate(copies)}
    assert_columns(import_study(tmp_path, PGEN, ranks=mode - 1), truth)
    plink2(tmp_path, "--pfile g --export A")
    counts_of_ref = pd.read_csv(tmp_path / "p.raw", sep="\t").iloc[:, 6:]
    np.testing.assert_allclose(2 - counts_of_ref.T, copies, atol=1e-4)
    (tmp_path / "g.pgen").write_bytes((tmp_path / "g.pgen").read_bytes()[:-1])
    assert "37 people and 11 variants take" in import_error(tmp_path, PGEN)


def test_a_variant_is_found_however_its_accents_are_stored(tmp_path):
    copies = fixed_width_pgen(tmp_path, 2)
    pvar = tmp_path / "g.pvar"
    pvar.write_text(pvar.read_text().replace("rs0", "de\u0301l"))
    assert_columns(import_study(tmp_path, PGEN + "columns = d\u00e9l_G\n"), {"d\u00e9l_G": copies[0]})


def test_pgen_beyond_its_first_block_of_variants(tmp_path):
    plink2(tmp_path, "--dummy 9 66000 0.1 acgt dosage-freq=0.3 --seed 1 --make-pgen", out="g")
    (tmp_path / "some").write_text("snp5\nsnp65535\nsnp65536\nsnp65999\n")
    plink2(tmp_path, "--pfile g --extract some --export A")
    raw = pd.read_csv(tmp_path / "p.raw", sep="\t", index_col="IID").iloc[:, 5:]
    cohort = import_study(tmp_path, PGEN + f"columns = {' '.join(raw)}\n", people(raw.index))
    assert_columns(cohort, raw.to_dict("list"), 1e-4)


@pytest.mark.parametrize(
    "name, tolerance", [("v11", 1e-4), ("3bits", 0.2), ("8bits", 0.005), ("16bits.zstd", 1e-4)]
)
def test_public_bgen_files(tmp_path, public_data, name, tolerance):
    for extension in ("bgen", "bgen.bgi"):
        if (source := public_data / f"bgen/example.{name}.{extension}").exists():
            shutil.copy(source, tmp_path / f"g.{extension}")
    ids = people(f"sample_{i:03}" for i in range(1, 501))
    if name == "v11":
        assert "put its .sample file beside it" in import_error(tmp_path, BGEN, ids)
        shutil.copy(public_data / "bgen/example.sample", tmp_path / "g.sample")
    truth = {}
    for row in pd.read_csv(public_data / "bgen/example.gen.gz", sep=" ", header=None).to_numpy():
        p = row[6:].astype(float).reshape(-1, 3)
        truth[f"{row[2]}_{row[4]}"] = np.where(p.sum(axis=1) > 0, 2 * p[:, 0] + p[:, 1], np.nan)
    assert_columns(import_study(tmp_path, BGEN, ids), truth, tolerance)


def test_public_bgen_files_with_phases_ploidies_and_many_alleles(tmp_path, public_data):
    ids = people(f"sample_{i}" for i in range(4))
    truth = {}
    for line in (public_data / "bgen/complex.vcf").read_text().splitlines()[5:]:
        row = line.split("\t")
        calls = [cell.split(":")[0].replace("|", "/").split("/") for cell in row[9:]]
        for a, allele in enumerate([row[3], *row[4].split(",")[:-1]]):
            truth[f"{row[2].split(',')[0]}_{allele}"] = [call.count(str(a)) for call in calls]
    assert_columns(
        import_study(tmp_path, STUDY.replace("g.bed", f"{public_data}/bgen/complex.bgen"), ids), truth
    )
    rows = [line.split() for line in (public_data / "bgen/haplotypes.haps").read_text().splitlines()]
    truth = {f"{row[2]}_{row[4]}": 2 - np.array(row[6:], int).reshape(-1, 2).sum(axis=1) for row in rows}
    assert_columns(
        import_study(tmp_path, STUDY.replace("g.bed", f"{public_data}/bgen/haplotypes.bgen")), truth
    )


def test_public_pgen_file(tmp_path, public_data):
    source = public_data / "pgen/chr21_phase3_start"
    plink2(tmp_path, "--pfile", source, "vzs --set-missing-var-ids @:#:$r:$a --export A")
    raw = pd.read_csv(tmp_path / "p.raw", sep="\t", index_col="IID", low_memory=False).iloc[::7, 5:]
    study = STUDY.replace("g.bed", f"{source}.pgen") + f"columns = {' '.join(raw)}\n"
    assert_columns(import_study(tmp_path, study, people(raw.index)), raw.to_dict("list"), 0)


def test_a_sample_file_overrules_the_ids_inside_and_an_index_must_fit(tmp_path):
    truth = random_bgen(tmp_path, [([2], 2, 8, 0)] * 3, samples=3, index=True)
    sample = {"g.sample": "ID_1 ID_2 missing sex\n0 0 0 D\n2 2 0 1\n-1 -1 0 0\n0 0 0 2\n"}
    cohort = import_study(tmp_path, BGEN + "columns = rs1\n", sample)
    assert_columns(cohort, {"rs1_A": [truth["rs1_A"][2], np.nan, truth["rs1_A"][0]]})
    assert "no variant called 'rs1_T'" in import_error(tmp_path, BGEN + "columns = rs1_T\n")
    random_bgen(tmp_path, [([2], 2, 8, 0)] * 4, samples=3)
    assert "g.bgen.bgi: does not fit g.bgen" in import_error(tmp_path, BGEN, ranks=2)


def test_variants_that_share_an_id_get_distinct_columns(tmp_path):
    files = plink_files(
        [(1, "rs1", 5, "A", "G"), (1, "rs1", 5, "A", "T"), (1, ".", 6, "C", "T")], [[0], [1], [2]]
    )
    assert import_study(tmp_path, STUDY, files | people("1")).columns == {
        "rs1_A_G": [0],
        "rs1_A_T": [1],
        "1:6:T:C_C": [2],
    }


def test_positions_and_sexes_that_a_spreadsheet_has_rewritten(tmp_path):
    variants = [(1, "a", "31,007,000", "A", "G"), (1, "b", "1.234", "A", "G"), ("Y", "c", "2e+05", "A", "G")]
    files = plink_files(variants, [[1, 2], [2, 0], [2, 2]], ["1.0", "2.0"]) | people("12")
    rows = "1\t31.007.000\tA\t1\n1\t1,234\tA\t10\nY\t200000\tA\t100\n"
    files["score.txt"] = "chr_name\tchr_position\teffect_allele\teffect_weight\n" + rows
    assert import_study(tmp_path, SCORES, files).columns == {"score": [121, 2]}
    damaged = {"g.bim": files["g.bim"].replace("1.234", "12x4")}
    assert "g.bim:2: column 'position': '12x4' is not a position" in import_error(tmp_path, SCORES, damaged)


def refusal_under_a_memory_cap(folder, study):
    (folder / "study.ini").write_text(study)
    cap = (resource.RLIMIT_DATA, (2**30, 2**30))
    done = run_pansurv("import", folder / "study.ini", status=2, preexec_fn=lambda: resource.setrlimit(*cap))
    assert not (folder / "results/cohort.h5").exists()
    return done.stderr


def assert_lies_are_refused(path, study, offsets):
    whole = path.read_bytes()
    for offset in offsets:
        path.write_bytes(whole[:offset] + struct.pack("<I", 2**32 - 9) + whole[offset + 4 :])
        assert f"{path.name}: " in refusal_under_a_memory_cap(path.parent, study)


def test_lying_lengths_of_bgen_are_refused_under_a_memory_cap(tmp_path):
    random_bgen(tmp_path, [([2], 2, 8, 0)], samples=3)
    allele = (tmp_path / "g.bgen").read_bytes().index(b"\x01\0\0\0A")
    # The numbers of variants and people, and the lengths of the ids, an allele, and the data before and after.
    assert_lies_are_refused(tmp_path / "g.bgen", BGEN, [8, 12, 24, allele, allele + 10, allele + 14])


def test_lying_lengths_of_pgen_are_refused_under_a_memory_cap(tmp_path):
    fixed_width_pgen(tmp_path, 3, variants=1)
    assert_lies_are_refused(tmp_path / "g.pgen", PGEN, [3, 7])
    # One record: three people who differ from a common call, as a first person, their calls and two steps.
    record = bytes([3, 1, 0b010101, 1, 1]) + bytes(4)
    header = b"\x6c\x1b\x10" + struct.pack("<IIBQBI", 1, 37, 0x47, 25, 4, len(record))
    (tmp_path / "g.pgen").write_bytes(header + record)
    assert import_study(tmp_path, PGEN).columns["rs0_G"] == [0, 1, 1, 1] + [0] * 33
    shutil.rmtree(tmp_path / "results")
    # The numbers of variants and people, the record's place and length, its count of people, and a step.
    assert_lies_are_refused(tmp_path / "g.pgen", PGEN, [3, 7, 12, 21, 25, 28])


@pytest.mark.parametrize("huge", ["id", "columns", "values"])
def test_a_matrix_that_claims_more_than_it_holds_is_refused_under_a_memory_cap(tmp_path, huge):
    write_files(tmp_path, people("ab"))
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.update({"id": [b"a", b"b"], "columns": [b"x"], "values": [[1.0], [2.0]]})
        shape, kind = (2**31 - 9, *file[huge].shape[1:]), "f8" if huge == "values" else "S9"
        del file[huge]
        file.create_dataset(huge, shape, kind, chunks=True)
    study = STUDY.replace("genotypes = g.bed", "file = m.h5\ndataset = values")
    assert "m.h5" in refusal_under_a_memory_cap(tmp_path, study)


def test_a_large_file_of_genotypes_is_read_only_where_it_is_needed(tmp_path):
    """The file is sparse, and its 200 GB would take minutes to read."""
    samples, variants = 10**6, 800_000
    files = {
        "g.pgen": b"\x6c\x1b\x02" + struct.pack("<IIB", variants, samples, 0x40) + b"\x09",
        "g.pvar": "#CHROM POS ID REF ALT\n1 1 rs1 A G\n" + "1 2 a A G\n" * (variants - 1),
        "g.psam": "#IID\na\nb\n" + "-1\n" * (samples - 2),
    }
    write_files(tmp_path, files | people("ab"))
    os.truncate(tmp_path / "g.pgen", 12 + variants * samples // 4)
    assert import_study(tmp_path, PGEN + "columns = rs1\n").columns == {"rs1_G": [1, 2]}
    assert "up to date" in run_pansurv("import", tmp_path / "study.ini").stdout
    with open(tmp_path / "g.pgen", "r+b") as file:
        file.seek(2**30)
        file.write(b"\1")
    assert "g.pgen is new or has changed" in run_pansurv("import", tmp_path / "study.ini").stdout


def test_variants_are_chosen_from_summary_statistics_by_dbscan(tmp_path):
    clustering = pytest.importorskip("sklearn.cluster")
    random = np.random.default_rng(1)
    centres = random.exponential(25, (40, 40))
    log_p = centres[random.integers(40, size=300)] + random.normal(size=(300, 40)) * random.uniform(
        1, 9, (300, 1)
    )
    log_p = pd.DataFrame(np.abs(log_p).round() * np.where(random.random((300, 1)) < 0.2, 0.2, 1)).add_prefix(
        "t"
    )
    log_p = log_p.round().mask(random.random(log_p.shape) < 0.01)
    about = pd.DataFrame({"chr": np.sort(random.choice([1, 2, 22, 23], 300)), "pos": np.arange(300) + 1})
    expected = []
    for _, rows in log_p[((log_p > 17).sum(axis=1) >= 6) & (about.chr < 23)].fillna(0).groupby(about.chr):
        labels = clustering.DBSCAN(eps=45.5, min_samples=2).fit_predict(rows)
        expected += rows.index[labels < 0].tolist()
        for _, members in rows[labels >= 0].groupby(labels[labels >= 0]):
            expected.append(((members * len(members) - members.sum()) ** 2).sum(axis=1).idxmin())
    expected.sort()
    assert 60 < len(expected) < 170
    about.assign(beta=-1).join(log_p.iloc[:, :15]).to_csv(tmp_path / "a.tsv.gz", sep="\t", index=False)
    about.join(log_p.iloc[:, 15:]).to_csv(tmp_path / "b.csv", index=False)
    variants = [(row.chr, f"rs{v}", row.pos, "A", "G") for v, row in about.iterrows() if v != expected[0]]
    keys = "summary_statistics = a.tsv.gz b.csv\ntraits = t*\nmin_log_p = 17\nmin_traits = 6\ncluster_distance = 45.5\n"
    cohort = import_study(tmp_path, STUDY + keys, plink_files(variants, [[1]] * 299) | people("1"), ranks=3)
    assert list(cohort.columns) == [f"rs{v}_A" for v in expected[1:]]
    assert cohort.count("chosen variants") == 1
