"""The manual's commands and examples, taken from its pages."""

import re
import sys
import zipfile

import pytest
from conftest import ROOT
from manual import PAGES, PAPERS, assert_shows, blocks, checkout, execute, follow, is_same_line, mock_biobank
from studies import read, run_study, table


def test_the_readme_and_the_first_study_show_what_their_commands_print(tmp_path):
    assert_shows("README.md", follow(checkout(tmp_path), "README.md"))
    drawn, shown = (
        re.findall(r"<text[^>]*>([^<]*\))<", path.read_text())
        for path in (
            tmp_path / "results/figures/exposure-cox-male.svg",
            ROOT / "docs/images/hazard-ratios.svg",
        )
    )
    assert len(shown) == 22 and drawn == shown, "copy results/figures/exposure-cox-male.svg over the picture"
    printed = follow(tmp_path, "docs/guides/first-study.md")
    assert_shows("docs/guides/first-study.md", (tmp_path / "study.ini").read_text() + printed)
    assert_tables_exist("docs/guides/first-study.md", tmp_path / "results")


def test_the_readmes_speeds_stand_on_the_page_of_performance():
    claims = re.findall(
        r"^- .*(?:\n  .*)*", (ROOT / "README.md").read_text().split("## Speed")[1].split("\n## ")[0], re.M
    )
    number = re.compile(r"\d[\d,]*(?:\.\d+)?(?<!,)")
    measured = set(number.findall((ROOT / "docs/performance.md").read_text()))
    assert claims and not set(number.findall(" ".join(claims))) - measured


def assert_tables_exist(page, results):
    named = set(re.findall(r"`(\w+\.csv)`", (ROOT / page).read_text()))
    assert named and not named - {path.name for path in (results / "tables").iterdir()}


def test_a_line_that_was_not_printed_is_noticed():
    assert is_same_line("a  7 events C 0.748 in 0.2 s", "a 7 events C 0.749 in 3.0 s", 0.0015)
    assert not any(
        is_same_line("7 events C 0.748", other, 0.0015) for other in ("8 events C 0.748", "7 events C 0.76")
    )


def test_the_guide_to_many_diseases_and_reading_its_results_in_python_and_r(tmp_path):
    page, results = "docs/guides/many-diseases.md", tmp_path / "input" / "nafld-results"
    # A network's training amplifies the rounding of another processor.
    assert_shows(page, follow(checkout(tmp_path), page), tolerance=0.02)
    assert_tables_exist(page, results)
    ratio = (
        table(results, "hazard_ratios").query("model == 'cox' and outcome == 'death' and term == 'age'").ratio
    )
    for command, language in (([sys.executable, "-c"], "python"), (["Rscript", "-e"], "r")):
        (example,) = blocks("docs/reference/datasets.md", language)
        found, c = map(float, execute(tmp_path, *command, example.replace("\n\n", "\n")).split())
        assert found == pytest.approx(float(ratio.iloc[0]), rel=1e-3) and 0.75 < c < 0.9


def test_the_guide_to_omop(tmp_path, public_data):
    zipfile.ZipFile(public_data / "omop/Synthea27Nj_5.4.zip").extractall(tmp_path / "synthea")
    (tmp_path / "later.ini").write_text(*blocks("docs/guides/omop.md", "ini"))
    assert_shows("docs/guides/omop.md", follow(checkout(tmp_path), "docs/guides/omop.md"))


def test_the_uk_biobank_guides_commands(tmp_path):
    assert_shows("docs/guides/uk-biobank.md", follow(checkout(tmp_path), "docs/guides/uk-biobank.md"))


def test_the_simulated_example(tmp_path):
    output, _ = run_study(tmp_path, blocks("docs/reference/simulation.md", "ini")[0], command="simulate")
    stroke = table(output, "outcomes").iloc[0]
    assert stroke.incident / stroke.at_risk == pytest.approx(0.03, abs=0.01)


@pytest.fixture(scope="module")
def biobank(tmp_path_factory, public_data):
    return mock_biobank(tmp_path_factory.mktemp("biobank"), public_data)


def test_the_uk_biobank_guides_study_imports(biobank):
    output, _ = run_study(biobank, "".join(blocks("docs/guides/uk-biobank.md", "ini")), command="import")
    assert {"baseline", "olink", "scores"} <= set(read(output / "cohort.h5", "groups"))


@pytest.mark.parametrize("paper", PAPERS)
def test_a_papers_study_needs_only_its_input_part_changed(biobank, paper):
    analysis = (ROOT / "input" / f"{paper}.ini").read_text().split("# ---- Analysis")[1]
    (real,) = blocks(f"docs/papers/{paper}.md", "ini")
    # PHESANT's rules want 500 people for a column.
    few = ["--preprocess.baseline.min_people=5"] if paper == "gbdt-shap" else []
    assert "the study is valid" in run_study(biobank, real + analysis, *few, command="check")[1].stdout


@pytest.mark.parametrize(
    "page",
    [page.relative_to(ROOT) for page in PAGES if blocks(page, "ini") and page.stem not in PAPERS],
    ids=str,
)
def test_every_key_of_an_example_is_valid(tmp_path, page):
    """All keys are read before any file is, so the first complaint must be of a cohort that is absent."""
    for example in blocks(page, "ini"):
        text = example
        for name in set(re.findall(r"^reference = (\w+)\s|\[search\.(\w+)\]", example, re.MULTILINE)):
            text += "" if f"[model.{''.join(name)}]" in text else f"\n[model.{''.join(name)}]\ntype = cox\n"
        _, done = run_study(tmp_path, text, "--cohort=absent.h5", command="check", status=2)
        assert "absent.h5" in done.stderr or "predict.models" in done.stderr, example


def test_every_page_is_within_two_links_of_the_readme():
    reached = {ROOT / "README.md"}
    for _ in range(2):
        links = [
            (page, link) for page in reached for link in re.findall(r"\]\(([\w./-]+\.md)", page.read_text())
        ]
        reached |= {(page.parent / link).resolve() for page, link in links}
    assert not set(PAGES) - reached


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        ], anchor
