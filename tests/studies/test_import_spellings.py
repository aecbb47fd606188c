"""Ids, codes, numbers, dates and files as people and their programs write them."""

import gzip
import os
import subprocess
import time
import unicodedata
from datetime import date

import numpy as np
import pytest
from conftest import MPI_ENVIRONMENT, command_line, run_pansurv
from imported import import_error, import_study, write_files

STUDY = """
    [participants]
    file = people.csv
    end = end
    died = died
"""
FEATURES = STUDY + "    [features.all]\n    columns = *\n"
EVENTS = STUDY + "    [events.dx]\n    file = dx.csv\n    code = code\n    date = day\n"
DATED = FEATURES.replace("end = end", "end = end\n    baseline = visit")


def people(*ids):
    return "id,end,died\n" + "".join(f"{who},900,0\n" for who in ids)


def table(separator=",", **columns):
    """People with these further columns."""
    rows = [[i, 900, 0, *cells] for i, cells in enumerate(zip(*columns.values(), strict=True))]
    lines = [["id", "end", "died", *columns], *([f'"{cell}"' for cell in row] for row in rows)]
    return {"people.csv": "".join(separator.join(line) + "\n" for line in lines)}


def cases(cohort, outcome):
    return "".join(who for who, standing in cohort.standing(outcome).items() if standing[0] == "event")


def test_ids_and_codes_that_a_program_rewrote_still_match(tmp_path):
    files = {
        "people.csv": people("7.0", "1e+05", "1200000", "8.0"),
        "dx.csv": "id,code,day\n7,1065.0,5\n100000.0,1065,6\n1.200000E+06,1e+05,7\n",
        "out.txt": "8\n",
    }
    cohort = import_study(tmp_path, EVENTS, files, f"--participants.withdrawals={tmp_path}/out.txt", ranks=2)
    assert (cohort.ids, cohort.outcomes) == (["7", "100000", "1200000"], ["100000", "1065", "death"])
    assert list(cohort.data["outcomes/events"]) == [1, 2, 0]


@pytest.mark.parametrize(
    "grouped", ["1 000 001", "1\u202f000\u202f001", "1'000'001", '"1,000,001"', "1.000.001"]
)
def test_ids_in_groups_of_thousands_match_in_either_file(tmp_path, grouped):
    for ours, theirs in ((grouped, "1000001"), ("1000001", grouped)):
        files = {"people.csv": people("999", ours), "dx.csv": f"id,code,day\n{theirs},a,5\n"}
        cohort = import_study(tmp_path, EVENTS, files)
        assert (cohort.ids, cases(cohort, "a")) == (["999", "1000001"], "1000001")


@pytest.mark.parametrize(
    ("theirs", "ours", "message"),
    [
        ("009", "9", "dx.csv:3: column 'id': the id '009' is no participant's, but '9' is"),
        ("9", "009", "but '009' is"),
        ("ab1", "AB1", "but 'AB1' is"),
        ('"1,234"', "1234", "but '1234' is"),
        ("1.23457E+11", "123456789012", "lost digits"),
    ],
)
def test_ids_that_differ_only_in_spelling_stop_the_import(tmp_path, theirs, ours, message):
    files = {"people.csv": people("1", ours), "dx.csv": f"id,code,day\n1,a,5\n{theirs},a,5\n"}
    assert message in import_error(tmp_path, EVENTS, files)


def test_losses_are_said_by_import_and_check_and_kept(tmp_path):
    files = {"people.csv": people(1, 2), "dx.csv": "id,code,day\n1,a,5\n2,a,901\n3,a,5\n4,a,5\n"}
    write_files(tmp_path, files | {"study.ini": EVENTS})
    for command in ("check", "import"):
        log = run_pansurv(command, tmp_path / "study.ini").stdout
        assert "warning: events.dx: dx.csv: rows dropped: id is not in the participants' table: 2 of 4" in log
        assert "after the end of follow-up: 1 of 2" in log
    kept = import_study(tmp_path, EVENTS).table("import_warnings")
    assert [(row["count"], row["of"]) for row in kept] == [("2", "4"), ("1", "2")]


CODES = {"a": "I200", "b": "I21.9", "c": "I22.0", "d": "I25.9", "e": "G35", "f": "G35X", "g": "I63"}
CODES_9 = {"h": "71.4", "i": "714.0", "j": "410.01", "k": "410.02", "l": "414.0", "m": "42"}
LISTS = {
    "I20\u2013I25": "abcd",
    "I20 - I22": "abc",
    "I21-22": "bc",
    "I21.0-9": "b",
    "I21.x I22.X": "bc",
    "I21.- I63*": "bg",
    "I21|I22;I63, I25": "bcdg",
    "I21\u00a0I22": "bc",
    "G35X": "ef",
    "G35X-G379": "ef",
    "icd9:714": "i",
    "icd9:001-139": "hm",
    "icd9:410.x1": "j",
    "icd9:410-14": "jkl",
    "icd9:042,414": "lm",
    "icd9:71.4": "h",
}
CODED = {
    "people.csv": people(*CODES, *CODES_9),
    "dx.csv": "id,code,day\n" + "".join(f"{who},{code},5\n" for who, code in CODES.items()),
    "old.csv": "id,code,day\n" + "".join(f"{who},{code},5\n" for who, code in CODES_9.items()),
}
TWO_SOURCES = (
    EVENTS + "    vocabulary = icd10\n    [events.old]\n    file = old.csv\n    code = code\n    date = day\n"
    "    vocabulary = icd9\n"
)


def test_code_lists_as_they_are_printed(tmp_path):
    study = TWO_SOURCES + "".join(f"    [outcome.o{k}]\n    codes = {text}\n" for k, text in enumerate(LISTS))
    study += "    [outcome.listed]\n    codes_from = list.txt\n    encoding = windows-1252\n"
    listed = "Code,Name\nI20\u2013I21 Angina, or infarction\nG35 - Multiple sclerosis\nI99\n".encode("cp1252")
    cohort = import_study(tmp_path, study, CODED | {"list.txt": listed})
    assert {text: cases(cohort, f"o{k}") for k, text in enumerate(LISTS)} == LISTS
    assert cases(cohort, "listed") == "abef"
    assert [text for text in cohort.data["import/warnings/warning"] if "match" in text] == [
        "'I99' matches no record"
    ]


@pytest.mark.parametrize("codes", ["121", "I25-I20", "icd9:42"])
def test_entries_that_are_no_codes(tmp_path, codes):
    assert "is not a code or a range" in import_error(
        tmp_path, TWO_SOURCES, CODED, f"--outcome.o.codes={codes}"
    )


def test_undotted_icd9_codes_that_lost_their_zeros(tmp_path):
    files = CODED | {"old.csv": "id,code,day\na,389,5\nb,42,5\n"}
    assert "has lost its leading zeros" in import_error(tmp_path, TWO_SOURCES, files)


def test_names_that_match_nothing(tmp_path):
    files = table(status=["dead", "alive"], x=[1, 2]) | {"dx.csv": "id,code,day\n0,stroke,5\n1,MI,5\n"}
    study = (
        EVENTS
        + "    [outcome.cvd]\n    codes = MI strok\n    [outcome.pair]\n    time = end\n    event = status\n"
    )
    error = import_error(tmp_path, study, files, "--outcome.pair.event_values=died", ranks=2)
    assert "event_values: no cell is 'died'; the column holds 'alive', 'dead'" in error
    keys = ["--outcome.pair.event_values=Dead lost", "--features.f.columns=x", "--features.f.except=y"]
    cohort = import_study(tmp_path, study, {}, *keys, ranks=3)
    assert cases(cohort, "pair") == "0"
    for text in ("'strok' matches no record", "'lost' in `event_values`", "'y' in `except`"):
        assert cohort.warns(text), text


def test_numbers_with_separators_and_percentages(tmp_path):
    written = {
        "english": ["21,234.50", "1,234", "7"],
        "spaces": ["21 234.5", "1\u202f234", "\u22127"],
        "share": ["26.9%", "3 %", ""],
        "gaps": ["NaT", "-999.0", "1"],
    }
    cohort = import_study(tmp_path / "a", FEATURES, table(**written), "--participants.missing_values=-999")
    assert list(cohort.columns.values()) == [
        [21234.5, 1234, 7],
        [21234.5, 1234, -7],
        [26.9, 3, None],
        [None, None, 1],
    ]
    german = table(";", x=["1.772", "909"])
    assert import_study(tmp_path / "b", FEATURES, german, "--participants.decimal=comma").columns["x"] == [
        1772,
        909,
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (table(";", x=["1.772", "909"]), "set decimal = comma or point"),
        (table(x=["no", "no.", "yes"]), "differ only in spaces, a final point"),
        (table(x=["no", "\uff4e\uff4f", "yes"]), "differ only in spaces, a final point"),
        (table(x=["26.9%", "0.3"]), "is a percentage among plain numbers"),
        (table(x=[f"${i}.50" for i in range(30)]), "remove their units and signs"),
    ],
)
def test_numbers_and_levels_that_are_not_certain(tmp_path, files, message):
    assert message in import_error(tmp_path, FEATURES, files)


@pytest.mark.parametrize(
    ("visit", "end", "key"),
    [
        ("39511", "41052.75", ""),
        ("17595", "19136", "date_origin=1960-01-01"),
        ("04-Mar-08", "23-May-12", ""),
        ("3/4/08", "5/23/12", ""),
        ("08/03/04", "12/05/23", "date_order=year_first"),
        ("04-Mar-44", "23-May-48", "two_digit_years=1940"),
    ],
)
def test_dates_with_short_years_and_as_numbers(tmp_path, visit, end, key):
    files = {"people.csv": f"id,visit,end,died,x\n1,{visit},{end},1,0\n"}
    keys = ["--participants.end_date=2030-01-01"]
    if key:
        assert key.split("=")[0] in import_error(tmp_path, DATED, files, *keys)
        keys.append(f"--participants.{key}")
    days = (date(2012, 5, 23) - date(2008, 3, 4)).days
    assert import_study(tmp_path, DATED, files, *keys).standing("death") == {"1": ("event", days)}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2008-01-01,9999-12-31,1950-01-01", "people.csv:2: id '1': follow-up has an open end"),
        ("2008-01-01,1900-01-01,1950-01-01", "is what programs write for no date"),
        ("2008-01-01,2012-01-01,2050-01-01", "give an age of -42.0"),
    ],
)
def test_impossible_dates(tmp_path, row, message):
    files = {"people.csv": f"id,visit,end,born,died,x\n1,{row},0,0\n"}
    assert message in import_error(tmp_path, DATED, files, "--participants.birth_date=born")


def test_an_open_end_takes_the_end_date(tmp_path):
    files = {"people.csv": "id,visit,end,died,x\n1,2008-01-01,9999-12-31,0,0\n"}
    cohort = import_study(tmp_path, DATED, files, "--participants.end_date=2008-02-01")
    assert cohort.standing("death") == {"1": ("censored", 31)}


def test_an_end_in_the_future_is_doubted(tmp_path):
    files = {"people.csv": "id,visit,end,died,x\n1,2008-01-01,2079-06-06,0,0\n2,2008-01-01,2020-01-01,0,0\n"}
    warnings = import_study(tmp_path, DATED, files).table("import_warnings")
    assert [(row["count"], "into the future" in row["warning"]) for row in warnings] == [("1", True)]


def test_months_that_are_read_as_days(tmp_path):
    assert import_study(tmp_path, STUDY, {"people.csv": "id,end,died\n1,424,1\n"}).warns("set time.unit")


@pytest.mark.parametrize(
    ("codes", "male"), [([0, 1, 2], [np.nan, 1, 0]), ([0, 8507], [np.nan, 1]), ([0, 1], [0, 1])]
)
def test_sex_zero_depends_on_the_other_codes(tmp_path, codes, male):
    cohort = import_study(tmp_path, STUDY, table(sex=codes), "--participants.sex=sex")
    np.testing.assert_array_equal(cohort.data["participants/male"], male)


TOWNS = "id,end,died,town\n1,900,1,Z\u00fcrich \u2013 Nord\n2,900,0,Milton Keynes\n"
SAVED = {
    "windows-1252": TOWNS.encode("cp1252"),
    "utf-16": TOWNS.replace(",", "\t").encode("utf-16"),
    "latin1": gzip.compress(TOWNS.encode("cp1252")),
    "": '"id" "end" "died" "town"\n"1" 1 900 1 "Z\u00fcrich \u2013 Nord"\n"2" 2 900 0 "Milton Keynes"\n'.encode(),
}


@pytest.mark.parametrize("encoding", SAVED)
def test_encodings_and_the_tables_of_r(tmp_path, encoding):
    files = {"people.csv": SAVED[encoding]}
    if encoding:
        assert "like encoding = " in import_error(tmp_path, FEATURES, files)
    cohort = import_study(
        tmp_path, FEATURES, files, f"--participants.encoding={encoding}", ranks=1 + (encoding == "utf-16")
    )
    assert cohort.columns == {"town": ["Z\u00fcrich \u2013 Nord", "Milton Keynes"]}


def test_a_study_file_and_phecode_names_are_never_garbled(tmp_path):
    study = (
        EVENTS + "    vocabulary = icd10\n    [phecodes]\n    map = map.csv\n    definitions = names.csv\n"
    )
    files = {
        "people.csv": people(1),
        "dx.csv": "id,code,day\n1,H81.0,5\n",
        "map.csv": "icd10,phecode\nH81.0,386.1\n",
        "names.csv": "phecode,phenotype\n386.1,M\u00e9ni\u00e8re\n".encode("cp1252"),
    }
    assert "names.csv:2: 'M?ni?re' is not UTF-8" in import_error(tmp_path, study, files)
    cohort = import_study(tmp_path, study, files, "--phecodes.encoding=windows-1252")
    assert cohort.data["outcomes/description"][0] == "M\u00e9ni\u00e8re"
    error = import_error(tmp_path, "[outcome.m]\ndescription = M\u00e9ni\u00e8re\n".encode("cp1252"))
    assert "study.ini:2: this line is not UTF-8" in error


def test_an_input_that_is_replaced_during_the_import(tmp_path):
    write_files(tmp_path, {"study.ini": FEATURES, "people.csv": table(x=range(200000))["people.csv"]})
    # Links to two copies take turns, since writing a new copy can stall for as long as the import takes.
    copies = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for copy in copies:
        copy.write_bytes((tmp_path / "people.csv").read_bytes())
    command = command_line("import", tmp_path / "study.ini")
    with subprocess.Popen(
        command, env=os.environ | MPI_ENVIRONMENT, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None:
            copies.reverse()
            os.link(copies[0], tmp_path / "new.csv")
            (tmp_path / "new.csv").replace(tmp_path / "people.csv")
            time.sleep(0.001)
        assert "people.csv: changed while it was being read" in run.stderr.read()
    assert run.returncode == 2 and not (tmp_path / "results/cohort.h5").exists()


def test_gzip_members_on_several_ranks_with_and_without_room_for_a_copy(tmp_path):
    text = table(x=np.arange(60000) / 8, note=['two\nlines, ""quoted""', "plain"] * 30000)[
        "people.csv"
    ].encode()
    packed = b"".join(gzip.compress(text[i : i + 65000], 1) for i in range(0, len(text), 65000))
    cohort = import_study(tmp_path, FEATURES, {"people.csv": packed + bytes(100)}, ranks=3)
    assert cohort.columns["x"] == list(np.arange(60000) / 8) and cohort.columns["note"][-1] == "plain"
    (tmp_path / "results/cohort.h5").unlink()
    no_room = {"TMPDIR": str(tmp_path / "people.csv"), "OMPI_MCA_orte_tmpdir_base": str(tmp_path)}
    run_pansurv("import", tmp_path / "study.ini", ranks=2, environment=no_room)
    import_study(tmp_path, FEATURES).assert_same(cohort)
    error = import_error(tmp_path, FEATURES, {"people.csv": packed + b"60000,900,0,1,plain\n"}, ranks=2)
    assert error.count("something other than gzip data follows") == 1


@pytest.mark.parametrize(("of_tables", "of_study"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_whether_or_not_they_are_composed(tmp_path, of_tables, of_study):
    def in_form(form, text):
        return unicodedata.normalize(form, text)

    # A path keeps its bytes.
    path = in_form(of_study, "r\u00e9sum\u00e9.csv")
    files = {
        "people.csv": 'id,end,died,r\u00e9gion\nZo\u00eb,900,0,"Z\u00fcrich"\nb,900,0,S\u00e3o Paulo\nc,900,0,\uc11c\uc6b8\n',
        path: "id,code,day\nZo\u00eb,M\u00e9ni\u00e8re,5\nc,other,5\n",
    }
    files = {name: in_form(of_tables, text) for name, text in files.items()}
    files["people.csv"] += in_form(of_study, "d,900,0,Z\u00fcrich\n")
    study = (
        "[participants]\nfile =\u00a0people.csv\nend = end\nwhere = r\u00e9gion != 'S\u00e3o Paulo'\n"
        "[derived]\nsuisse = r\u00e9gion == 'Z\u00fcrich'\n[features.f]\ncolumns = r\u00e9gion suisse\n"
        f"[events.dx]\nfile = {path}\ncode = code\ndate = day\n[outcome.ear]\ncodes = M\u00e9ni\u00e8re\n"
    )
    cohort = import_study(tmp_path, in_form(of_study, study), files, ranks=2)
    assert cohort.columns == {
        "r\u00e9gion": ["Z\u00fcrich", "\uc11c\uc6b8", "Z\u00fcrich"],
        "suisse": [1, 0, 1],
    }
    assert cases(cohort, "ear") == "Zo\u00eb"


def test_a_number_in_other_signs_is_the_same_level_and_a_sex_may_end_in_a_point(tmp_path):
    files = table(x=["-3", "\u22123", "\uff11", "1"], sex=["M.", "\uff26", "male", "unknown"])
    cohort = import_study(
        tmp_path, FEATURES + "    categorical = x\n    except = sex\n", files, "--participants.sex=sex"
    )
    assert cohort.columns["x"] == ["-3", "-3", "1", "1"]
    np.testing.assert_array_equal(cohort.data["participants/male"], [1, 0, 1, np.nan])


@pytest.mark.parametrize("cell", ["lung cancer.", "lung\u00a0cancer", "\uff4cung cancer"])
@pytest.mark.parametrize(
    "keys", ["where = x != 'lung cancer'", "died = x\ndied_values = 'lung cancer' stroke"]
)
def test_a_named_value_that_the_table_spells_a_little_differently(tmp_path, cell, keys):
    study = f"[participants]\nfile = people.csv\nend = end\n{keys}\n[outcome.o]\ndate = end\n"
    assert "differ only in spaces" in import_error(tmp_path, study, table(x=["alive", "stroke", cell]))


def test_listed_levels_come_first_in_their_order(tmp_path):
    files = table(arm=["b", "placebo", "a", ">=5"], dose=["10", "2.0", "1", "2"])
    keys = "    categorical = arm=placebo arm=>=5 arm=none dose=2\n"
    cohort = import_study(tmp_path, FEATURES + keys, files, ranks=3)
    assert cohort.data["features/all/levels"] == ["placebo", ">=5", "a", "b", "2", "1", "10"]
    assert cohort.columns == {"arm": ["b", "placebo", "a", ">=5"], "dose": ["10", "2", "1", "2"]}
    assert cohort.warns("'arm=none' in `categorical` matches no cell")
    assert "'am=a' is not among" in import_error(tmp_path, FEATURES + "    categorical = am=a\n")
