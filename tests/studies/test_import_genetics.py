"""PLINK genotypes and polygenic scores, against plink2."""

import numpy as np
import pandas as pd
import pytest
from genotype_files import SCORES, STUDY, people, plink2, plink_files
from imported import import_error, import_study, write_files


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


def test_a_scoring_file_without_ids_or_positions_is_told_which_column_it_lacks(tmp_path):
    files = people("12") | plink_files([(1, "rs1", 5, "A", "G")], [[0, 1]])
    files["score.txt"] = "SNP,chr_name,effect_allele,effect_weight\nrs1,1,A,1\n"
    assert "has no column 'rsID'" in import_error(tmp_path, SCORES, files)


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


def plink2_scores(folder, source, table, *modifiers):
    """For a table of id, allele and any number of weights."""
    table.to_csv(folder / "weights.txt", sep="\t", index=False)
    columns = f"--score-col-nums 3-{table.shape[1]}" if table.shape[1] > 3 else ""
    plink2(folder, source, "--score weights.txt 1 2 header cols=scoresums", *modifiers, columns)
    return pd.read_csv(folder / "p.sscore", sep="\t").filter(like="SCORE").to_numpy()


@pytest.mark.parametrize(
    "name, export, source",
    [
        ("g.pgen", "--make-pgen", "--pfile g"),
        ("g.bgen", "--export bgen-1.1", "--bgen g.bgen ref-last --sample g.sample"),
        ("g.bgen", "--export bgen-1.3 bits=8", "--bgen g.bgen ref-last --sample g.sample"),
    ],
)
def test_many_scores_of_dosages_agree_with_plink2(tmp_path, name, export, source):
    plink2(tmp_path, "--dummy 301 330 0.05 acgt dosage-freq=0.6 --seed 1 --make-pgen --freq", out="d")
    plink2(tmp_path, "--pfile d", export, out="g")
    random = np.random.default_rng(1)
    variants = pd.read_csv(tmp_path / "d.afreq", sep="\t")
    alleles = np.where(random.random((330, 1)) < 0.5, variants[["REF", "ALT"]], variants[["ALT", "REF"]])
    rows = pd.DataFrame({"rsID": variants.ID, "effect_allele": alleles[:, 0], "other_allele": alleles[:, 1]})
    # Six scores share most variants, and two have a few each.
    weights = random.normal(size=(330, 8)) * (random.random((330, 8)) < [0.9] * 6 + [0.05] * 2)
    for k in range(8):
        score = rows.assign(effect_weight=weights[:, k], is_dominant=k == 0, is_recessive=k == 7)
        score[score.effect_weight != 0].to_csv(tmp_path / f"s{k}.txt", sep="\t", index=False)
    table = rows.iloc[:, :2].join(pd.DataFrame(weights))
    source += " --read-freq d.afreq"
    expected = plink2_scores(tmp_path, source, table)
    study = (
        STUDY.replace("g.bed", name) + "ambiguous = keep\nscores = " + " ".join(f"s{k}.txt" for k in range(8))
    )
    ids = people(f"per{i}" for i in range(301))
    cohort = import_study(tmp_path, study + "\nfrequencies = d.afreq\n", ids, ranks=3)
    found = np.array(list(cohort.columns.values())).T
    np.testing.assert_allclose(found[:, 1:7], expected[:, 1:7], atol=3e-3)
    (tmp_path / "results/cohort.h5").unlink()
    import_study(tmp_path, study + "\nfrequencies = d.afreq\n").assert_same(cohort)
    without = import_study(tmp_path, study + "\nmissing_calls = zero\n")
    for k, shape in [(0, "dominant"), (3, ""), (7, "recessive")]:
        expected = plink2_scores(tmp_path, source, table, "no-mean-imputation", shape)
        np.testing.assert_allclose(without.columns[f"s{k}"], expected[:, k], atol=3e-3)


def test_each_score_fills_a_missing_call_from_its_own_frequency(tmp_path):
    files = people("123") | plink_files([(1, "rs1", 5, "A", "G")], [[3, 2, 0]])
    header = "rsID,effect_allele,effect_weight,allelefrequency_effect,is_recessive\n"
    files |= {
        "a.txt": header + "rs1,A,1,0.25,\n",
        "b.txt": header + "rs1,G,1,0.5,\n",
        "c.txt": header + "rs1,G,1,0.75,1\n",
    }
    cohort = import_study(tmp_path, STUDY + "scores = a.txt b.txt c.txt\n", files, ranks=2)
    assert cohort.columns == {"a": [0.5, 2, 0], "b": [1, 0, 2], "c": [0.5625, 0, 1]}


def test_sex_chromosomes_and_mitochondria_count_as_in_plink2(tmp_path):
    variants = [(chromosome, f"rs{chromosome}", 5, "A", "G") for chromosome in (23, 24, 25, 26)]
    calls = [[2, 0, 3, 2, 1, 3], [2, 0, 3, 3, 2, 3], [2, 1, 3, 2, 1, 0], [2, 0, 3, 2, 1, 3]]
    files = people("123456") | plink_files(variants, calls, sexes=[1, 1, 1, 2, 2, 2])
    files["f.afreq"] = "#CHROM\tID\tREF\tALT\tALT_FREQS\n" + "".join(
        f"{v[0]}\t{v[1]}\tG\tA\t0.25\n" for v in variants
    )
    write_files(tmp_path, files)
    for allele in "AG":
        rows = pd.DataFrame(
            {"rsID": [v[1] for v in variants], "effect_allele": allele, "effect_weight": [1, 8, 64, 512]}
        )
        expected = plink2_scores(tmp_path, "--bfile g --read-freq f.afreq", rows)[:, 0]
        cohort = import_study(tmp_path, STUDY + "scores = weights.txt\nfrequencies = f.afreq\n")
        assert cohort.columns["weights"] == expected.tolist()


def test_a_row_scores_the_one_variant_that_it_names_or_is_listed_as_lost(tmp_path):
    variants = [
        (1, "rs1", 100, "A", "G"),
        (1, "rs2", 200, "C", "T"),
        (1, "rs8", 300, "TGTG", "T"),
        (1, "rs9", 300, "T", "TGTG"),
        (1, "rs5", 400, "C", "A"),
        (1, "rs5", 400, "G", "A"),
        (1, "rs6", 500, "A", "C"),
        (1, "rs6", 500, "A", "C"),
        (1, "rs7", 600, "A", "C"),
    ]
    several, twice = "several variants", "another row"
    # The rows beside one for rs7; the variants whose first allele they score; why the others are lost.
    cases = [
        (["rs9,1,300,T,TGTG"], [3], []),
        (["rs8,,,TGTG,T", "rs9,,,T,TGTG"], [2, 3], []),
        ([",1,300,T,TGTG"], [], [several]),
        (["rs99,1,300,T,TGTG"], [], ["another rsID"]),
        (["rs99,1,100,A,G"], [0], []),
        (["rs5,1,400,G,A"], [5], []),
        (["rs5,1,400,A,"], [], [several]),
        (["rs6,1,500,A,C"], [], [several]),
        (["rs1,1,100,A,G", "x,1,100,T,C"], [0], [twice]),
        (["rs1,1,100,A,G", ",1,100,G,A"], [0], [twice]),
        (["rs1,1,100,A,G", "rs1,1,100,A,G"], [], [twice, twice]),
        (["rs1,1,200,A,G"], [0], []),
        (["rs1,1,101,A,G", "rs9,1,301,T,TGTG", ",1,200,C,T"], [0, 3], ["another genome build"]),
        (["RS2,chr01,200.0,g,a"], [1], []),
    ]
    files = people("123456789") | plink_files(variants, np.eye(9, dtype=int))
    header = "rsID,chr_name,chr_position,effect_allele,other_allele,effect_weight\n"
    for k, (rows, _, _) in enumerate(cases):
        files[f"s{k}.txt"] = header + "".join(f"{row},1\n" for row in ["rs7,,,A,C", *rows])
    study = STUDY + "min_matched = 0\nscores = " + " ".join(f"s{k}.txt" for k in range(len(cases)))
    cohort = import_study(tmp_path, study, files, ranks=2)
    for k, (rows, scored, reasons) in enumerate(cases):
        assert cohort.columns[f"s{k}"] == [v in [*scored, 8] for v in range(9)], rows
        lost = [
            row["not_used_because"] for row in cohort.table("polygenic_variants") if row["score"] == f"s{k}"
        ]
        assert all(reason in said for reason, said in zip(reasons, lost, strict=True)), rows


def test_a_score_spans_files_and_is_missing_for_whoever_one_of_them_lacks(tmp_path):
    files = people("123") | plink_files([(1, "rs1", 5, "A", "G")], [[0, 1, 2]])
    files |= {
        name.replace("g.", "h."): text
        for name, text in plink_files([(2, "rs2", 5, "A", "G")], [[2, 2]]).items()
    }
    header = "rsID,effect_allele,effect_weight\n"
    files |= {"one.txt": header + "rs1,A,1\n", "both.txt": header + "rs1,A,1\nrs2,A,10\n"}
    study = STUDY.replace("g.bed", "g.bed h.bed") + "scores = one.txt both.txt\n"
    assert import_study(tmp_path, study, files, ranks=3).columns == {"one": [0, 1, 2], "both": [20, 21, None]}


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
