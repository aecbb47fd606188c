"""PLINK genotypes and polygenic scores, against plink2."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from imported import import_error, import_study, write_files

STUDY = "[participants]\nfile = people.csv\nend = t\ndied = d\n[features.genes]\ngenotypes = g.bed\n"
SCORES = STUDY + "scores = score.txt\n"


def people(ids):
    return {"people.csv": "id,t,d\n" + "".join(f"{who},9,1\n" for who in ids)}


def plink_files(variants, counts):
    """`variants` are (chromosome, id, position, A1, A2); `counts` of A1 are [variants, people], 3 if missing."""
    counts = np.array(counts)
    codes = np.pad(np.array([3, 2, 0, 1])[counts], [(0, 0), (0, -counts.shape[1] % 4)])
    packed = (codes.reshape(len(counts), -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)
    return {
        "g.bed": b"\x6c\x1b\x01" + packed.tobytes(),
        "g.bim": "".join("{}\t{}\t0\t{}\t{}\t{}\n".format(*variant) for variant in variants),
        "g.fam": "".join(f"{i} {i} 0 0 0 -9\n" for i in range(1, counts.shape[1] + 1)),
    }


def plink2(folder, *arguments):
    if shutil.which("plink2") is None:
        pytest.skip("plink2 is not installed")
    command = ["plink2", "--threads", "1", "--memory", "700", "--out", "p", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def test_genotypes_and_scores_agree_with_plink2(tmp_path):
    plink2(tmp_path, "--dummy", 203, 601, 0.05, "acgt", "--seed", 1, "--make-bed")
    for extension in ("bed", "bim", "fam"):
        (tmp_path / f"p.{extension}").rename(tmp_path / f"g.{extension}")
    bim = pd.read_csv(tmp_path / "g.bim", sep="\t", names=["chr", "rsID", "cM", "at", "A1", "A2"])
    random = np.random.default_rng(1)
    first = random.random(len(bim)) < 0.5
    score = bim.assign(effect_allele=bim.A1.where(first, bim.A2), other_allele=bim.A2.where(first, bim.A1))
    score = score[["rsID", "effect_allele", "other_allele"]].assign(
        effect_weight=random.normal(size=len(bim))
    )
    score.to_csv(tmp_path / "score.txt", sep="\t", index=False)
    plink2(tmp_path, "--bfile", "g", "--freq")
    plink2(tmp_path, "--bfile", "g", "--export", "A")
    plink2(
        tmp_path,
        "--bfile",
        "g",
        "--read-freq",
        "p.afreq",
        "--score",
        "score.txt",
        1,
        2,
        4,
        "header",
        "cols=scoresums",
    )
    expected = pd.read_csv(tmp_path / "p.sscore", sep="\t", index_col=0).SCORE1_SUM.sample(
        190, random_state=1
    )

    study = SCORES + "frequencies = p.afreq\nambiguous = keep\n[features.calls]\ngenotypes = g.bed\n"
    cohort = import_study(tmp_path, study, people(expected.index), ranks=3)
    np.testing.assert_allclose(cohort.columns["score"], expected, atol=1e-3)
    # plink2 counts the second allele.
    raw = pd.read_csv(tmp_path / "p.raw", sep="\t", index_col="IID").loc[expected.index].iloc[:, 5:]
    calls = np.array([cohort.columns[name] for name in bim.rsID + "_" + bim.A1], float)
    np.testing.assert_array_equal(calls.T, 2 - raw)
    (tmp_path / "results/cohort.h5").unlink()
    import_study(tmp_path, study).assert_same(cohort)


def test_a_missing_call_takes_the_given_frequency_whoever_else_is_scored(tmp_path):
    files = plink_files([(1, "rs1", 5, "A", "G")], [[3, 2, 2]])
    files |= {
        "score.txt": "rsID\teffect_allele\teffect_weight\nrs1\tA\t1\n",
        "f.afreq": "#CHROM\tID\tREF\tALT\tALT_FREQS\n1\trs1\tA\tG\t0.75\n",
    }
    assert "no known frequency" in import_error(tmp_path, SCORES, files | people("123"))
    for ids, expected in [("123", [0.5, 2, 2]), ("1", [0.5])]:
        assert (
            import_study(tmp_path, SCORES + "frequencies = f.afreq\n", people(ids)).columns["score"]
            == expected
        )


def test_losing_the_heaviest_variant_stops_the_import(tmp_path):
    files = people("12") | plink_files([(1, "a", 5, "A", "G"), (1, "b", 6, "C", "T")], [[0, 1], [2, 2]])
    files["score.txt"] = """
        #pgs_id=PGS9
        rsID,chr_name,chr_position,effect_allele,other_allele,effect_weight
        ,chr1,5,T,C,1
        ,1,6,T,C,1
        rs429358,,,C,T,8
    """
    error = import_error(tmp_path, SCORES + "min_matched = 0.6\n", files)
    assert "2 of 3 variants (66.7%), with 20.0% of the weight" in error and "rs429358" in error
    cohort = import_study(tmp_path, SCORES + "min_matched = 0.1\n")
    assert cohort.columns["PGS9"] == [0, 1]
    assert [row["variant"] for row in cohort.table("polygenic_variants")] == ["rs429358"]


def test_a_bed_file_must_fit_its_fam_file(tmp_path):
    files = people("12") | plink_files([(1, "a", 5, "A", "G")], [[0, 1, 2, 2, 2]])
    write_files(tmp_path, files)
    assert "has 5 bytes" in import_error(tmp_path, STUDY, {"g.fam": files["g.fam"].split("5 5")[0]})


@pytest.mark.parametrize(
    "name",
    [
        "PGS000001.txt.gz",
        "PGS000001_hmPOS_GRCh37.txt",
        "PGS000001_hmPOS_GRCh38.txt",
        "PGS000802_hmPOS_GRCh37.txt",
        "PGS004255_hmPOS_GRCh38.txt.gz",
        "complex_variants_PGS000021.txt",
    ],
)
def test_public_scoring_files(tmp_path, public_data, name):
    rows = pd.read_csv(
        public_data / "pgs" / name, sep="\t", comment="#", dtype={"hm_pos": str, "hm_chr": str}
    )
    rows = rows[rows.effect_allele.str.fullmatch("[ACGT]+")].drop_duplicates(
        "hm_pos" if "hm_pos" in rows else "rsID", keep=False
    )
    variants = [
        (
            row.get("hm_chr", 1),
            "." if "hm_pos" in row else row.rsID,
            row.get("hm_pos", i),
            row.effect_allele,
            row.get("other_allele", "N"),
        )
        for i, row in rows.iterrows()
    ]
    counts = np.random.default_rng(1).integers(0, 3, (len(rows), 5))
    if "dosage_0_weight" in rows:
        weights = rows.filter(like="dosage_").to_numpy()
    else:
        shapes = [
            [0, 1, 1] if row.get("is_dominant") else [0, 0, 1] if row.get("is_recessive") else [0, 1, 2]
            for _, row in rows.iterrows()
        ]
        weights = np.array(shapes) * rows[["effect_weight"]].to_numpy()
    study = STUDY + f"scores = {public_data}/pgs/{name}\nambiguous = keep\nmin_matched = 0.1\n"
    (scores,) = import_study(
        tmp_path, study, people("12345") | plink_files(variants, counts)
    ).columns.values()
    np.testing.assert_allclose(scores, np.take_along_axis(weights, counts, axis=1).sum(axis=0))


def test_public_plink_files(tmp_path, public_data):
    bed = public_data / "plink/plink_sim_10s_100v_10pmiss.bed"
    cohort = import_study(tmp_path, STUDY, people(range(10)), f"--features.genes.genotypes={bed}")
    codes = np.fromfile(bed, np.uint8)[3:].reshape(100, 3, 1) >> np.array([0, 2, 4, 6]) & 3
    expected = np.array([2, np.nan, 1, 0])[codes.reshape(100, 12)[:, :10]]
    np.testing.assert_array_equal(np.array(list(cohort.columns.values()), float), expected)
