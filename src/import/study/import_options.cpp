#include "import/study/import_options.hpp"

namespace pansurv {
namespace {

std::vector<Path*> all_paths(std::vector<Path*> paths, std::initializer_list<std::vector<Path>*> lists) {
  for (std::vector<Path>* list : lists) {
    for (Path& path : *list) paths.push_back(&path);
  }
  return paths;
}

constexpr const char* id_help = "The column of ids. Default: as in `[participants]`.";
constexpr const char* where_help = "Keeps only the rows that meet this condition, such as `age>=40 sex=F`.";

}  // namespace

void ParticipantsOptions::declare(Keys& keys) {
  keys.add("file", file, "A table with one row per person.").required();
  keys.add("join", join, "More tables of the same people, joined on the id.");
  keys.add("meds", meds,
           "The events of a MEDS data set, which give birth, death, sex and the last contact where no column "
           "does.");
  keys.add("id", id,
           "The column of ids. Default: `id`, `eid`, `person_id` or `subject_id`. For a table without ids, "
           "write `row`.");
  keys.add("baseline", baseline,
           "The column with each person's baseline, as a date or a number. Without it, all times must be "
           "numbers counted from baseline.");
  keys.add("start", start,
           "The column with the start of each of a person's [start-stop "
           "rows](methods/time-varying.md#start-stop-rows). The row stops at `end`.");
  keys.add("end", end,
           "The column with the end of follow-up. Of several columns, the earliest value counts.");
  keys.add("end_date", end_date,
           "A date, such as 2022-10-31, at which follow-up ends. A date in `provider_ends` takes its place.");
  keys.add("provider", provider,
           "The column that says which registry or centre provides a person's records.");
  keys.add("provider_ends", provider_ends,
           "The date on which each provider's records end, such as `HES=2023-03-31 SMR=2022-08-31`.");
  keys.add("died", died, "A column that is 1 if follow-up ended in death. It adds the outcome `death`.");
  keys.add("died_values", died_values,
           "The values of `died` that mean death, if they are not 1, yes and true.");
  keys.add("death_date", death_date,
           "A column with the time of death, if any. It ends follow-up and adds the outcome `death`.");
  keys.add("competing", competing,
           "Outcomes, such as a transplant, that compete with all others as death does. Together with death "
           "they become the outcome `competing_event`.");
  keys.add("age", age, "The column of age at baseline, in years.");
  keys.add("birth_date", birth_date, "The column of birth dates, in place of `age`.");
  keys.add("birth_year", birth_year,
           "The column of birth years, in place of `age`. The day is taken as 1 July.");
  keys.add("birth_month", birth_month, "The column of birth months. The day is taken as the 15th.");
  keys.add("sex", sex,
           "The column of sex, as male and female, m and f, 1 and 0, 1 and 2, or OMOP's concepts. Beside the "
           "last two, 0 means unknown.");
  keys.add("male_values", male_values,
           "The values of `sex` that mean male. Every other one then means female.");
  keys.add("where", where, where_help);
  keys.add("withdrawals", withdrawals, "Files with one id a line, of people to leave out.");
  keys.add("kinship", kinship, "A KING table of related pairs.");
  keys.add("kinship_cutoff", kinship_cutoff,
           "Pairs above this kinship are relatives; 0.0884 is second degree.")
      .at_least(0)
      .at_most(0.5);
  keys.choice("relatives", relatives, {"prune", "family"},
              "`prune` leaves people out until no two are related. `family` keeps all, and adds the column "
              "`family`.");
  keys.add("free_of", free_of,
           "Leaves out of the cohort anyone in whom one of these outcomes is prevalent or undated.");
  keys.add("washout", washout,
           "Years after baseline before anyone is at risk. A diagnosis in them excludes the person for that "
           "outcome.")
      .at_least(0);
  keys.add("max_follow_up", max_follow_up, "Years after baseline at which follow-up ends at the latest.")
      .above(0)
      .unset_as("none");
  table.declare(keys);
}

std::vector<Path*> ParticipantsOptions::paths() {
  return all_paths({&file, &meds, &kinship}, {&join, &withdrawals});
}

void FeaturesOptions::declare(Keys& keys) {
  keys.add("file", file, "A table or HDF5 file, joined on the id. Default: the participants' tables.");
  keys.add("join", join, "More tables to look for columns in.");
  keys.add("id", id, id_help);
  keys.add("columns", columns,
           "Column names, patterns with `*`, or UK Biobank field ids. Default: all columns of the group's "
           "own `file`, `genotypes` or `events`.");
  fields.declare(keys);
  keys.add("except", except, "Names or patterns to leave out.");
  keys.add("rename", rename, "New names for the rest of the study, such as `4080=systolic`.");
  keys.add("categorical", categorical,
           "Columns of numbers to treat as categories. `arm=placebo` also makes that level the first.");
  keys.add("where", where, "Keeps only the rows of the group's own `file` that meet this condition.");
  keys.add("required", required,
           "Leaves out of the cohort whoever is not in the group's `file` or `genotypes`.");
  keys.choice("precision", precision, {"double", "single"},
              "How numbers are stored. `single` halves the size.");
  keys.choice("special_codes", special_codes, {"missing", "keep"},
              "What becomes of coded values, such as -1 and -3, in a numeric UK Biobank field. With "
              "`missing`, \"less than one\" is 0.5.");
  keys.add("name", name,
           "For a table with one row per person and feature: the column that names the feature.");
  keys.add("value", value, "With `name`: the column of values.");
  keys.add("name_coding", name_coding,
           "With `name`: the UK Biobank coding of the names, such as 143 for Olink.")
      .at_least(0);
  keys.add("date", date,
           "For repeated measurements: the column with each row's time, or UK Biobank's field of visit "
           "dates, 53.");
  keys.add("summaries", summaries,
           "With `date` or `events`: any of last, mean, min, max, slope, count and since. Default: last.");
  keys.add("look_back", look_back, "With `date` or `events`: only records from this many years back count.")
      .at_least(0)
      .unset_as("all");
  keys.add("recency", recency,
           "With `events`: each number Y adds a column for how recent a diagnosis is, as exp(-years since / "
           "Y).")
      .above(0);
  keys.add("dataset", dataset,
           "For an HDF5 file: the matrix, people by columns. `id` names the dataset of ids.");
  keys.add("column_names", column_names, "For an HDF5 file: the dataset of column names.");
  keys.add("genotypes", genotypes,
           "Files of [genotypes](reference/genetics.md), as .bed, .pgen or .bgen. The features are counts of "
           "alleles.");
  keys.add("hard_calls", hard_calls, "Rounds dosages to whole copies, which take a sixteenth of the space.");
  variants.declare(keys);
  keys.add("scores", scores, "PGS Catalog scoring files. With `genotypes`, the features are these scores.");
  keys.add("frequencies", frequencies,
           "A plink2 .afreq table, from training or reference people, for missing calls in scores.");
  keys.choice("missing_calls", missing_calls, {"frequency", "zero"},
              "In a score, a missing call adds its expected weight (`frequency`), or nothing (`zero`).");
  keys.choice("ambiguous", ambiguous, {"drop", "keep"},
              "Whether scores use A/T and C/G variants, whose strand cannot be checked.");
  keys.add("min_matched", min_matched,
           "The share of a score's variants, and of its weight, that the genotypes must have.")
      .at_least(0)
      .at_most(1);
  keys.add("events", events,
           "Names of `[events]` sections. Each of their codes becomes a feature, which is 1 if the person "
           "had it by baseline.");
  keys.add("code_length", code_length,
           "With `events`: cuts codes to this many characters; 0 keeps them whole.")
      .at_least(0);
  keys.add("as_phecodes", as_phecodes, "With `events`: one feature per phecode instead of per code.");
  table.declare(keys);
}

std::vector<Path*> FeaturesOptions::paths() {
  return all_paths({&file, &fields.from, &frequencies},
                   {&join, &genotypes, &scores, &variants.summary_statistics});
}

std::string FeaturesOptions::renamed(const std::string& column) const {
  for (const std::string& word : rename) {
    const std::size_t sign = word.rfind('=');
    if (equal_ignoring_case(word.substr(0, sign), column)) return word.substr(sign + 1);
  }
  return column;
}

FeaturesOptions::Kind FeaturesOptions::kind() const {
  if (!events.empty()) return Kind::history;
  if (!scores.empty()) return Kind::scores;
  if (!genotypes.empty()) return Kind::genotypes;
  if (!dataset.empty()) return Kind::matrix;
  return name.empty() && value.empty() ? Kind::wide : Kind::long_table;
}

void EventsOptions::declare(Keys& keys) {
  keys.add("file", file, "A table with one row per diagnosis. Default: the participants' tables.");
  keys.add("id", id, id_help);
  keys.add("code", code, "The column of codes, or a UK Biobank field such as 41270.").required();
  keys.add("date", date,
           "The column of times, or the field that pairs with `code`. Of several columns, the first that is "
           "not missing counts.");
  keys.choice("date_format", date_format, {"date", "year"},
              "`year` reads dates such as 2004.5, as in UK Biobank's self-reports.");
  keys.add(
      "vocabulary", vocabulary,
      "Such as icd10, icd10cm, icd9, icd9cm, opcs4, read2, ctv3 or meds. Without one, each distinct code is "
      "an outcome.");
  keys.add("where", where, where_help);
  keys.add("dates_from", dates_from, "The table that holds `date`, such as hesin for hesin_diag.");
  keys.add("key", key, "The column on which, with the id, `dates_from` is joined.");
  keys.add("concepts", concepts,
           "OMOP's concept table. `code` then holds concept ids, which give codes and vocabularies.");
  keys.add(
      "ancestors", ancestors,
      "OMOP's concept_ancestor table, by which a listed concept takes in its descendants. Default: the one "
      "beside `concepts`, if any.");
  keys.add("translate", translate, "A table that translates the codes, for example from Read to ICD-10.");
  keys.add("translate_columns", translate_columns,
           "The two columns of `translate`, from and to. By default they are its first two.");
  keys.add("translate_to", translate_to, "The vocabulary that `translate` gives.");
  keys.add("end_date", end_date, "The date up to which this source is complete.");
  keys.add("coverage", coverage,
           "A table with the ids of the people whom this source covers. Default: everyone.");
  keys.add("prevalence_only", prevalence_only,
           "Counts only the diagnoses on or before baseline. Without `date`, all are taken to be such.");
  keys.choice("undated", undated, {"exclude", "prevalent", "ignore"},
              "A diagnosis without a real date leaves the person out of that outcome (`exclude`), counts as "
              "`prevalent`, or is ignored.");
  table.declare(keys);
}

std::vector<Path*> EventsOptions::paths() {
  return {&file, &dates_from, &concepts, &ancestors, &translate, &coverage};
}

void PhecodesOptions::declare(Keys& keys) {
  keys.add("map", map, "Maps from ICD codes to phecodes 1.2 or X.").required();
  keys.add("definitions", definitions, "The table of phecodes, with names, sexes and exclusion ranges.");
  keys.add("sources", sources, "The `[events]` sections to map. Default: all with a vocabulary.");
  keys.add("only", only, "The phecodes, or patterns, that become outcomes. Default: all that someone has.");
  keys.add("only_from", only_from, "A table whose column `phecode` adds to `only`.");
  keys.choice("match", match, {"prefix", "exact"},
              "`prefix` gives a code that the map lacks the phecodes of its longest mapped prefix.");
  keys.add("roll_up", roll_up, "A phecode also counts for its parents, unless its definition has rollup 0.");
  keys.add("sex_limits", sex_limits, "Only that sex is at risk for a phecode of one sex.");
  keys.add("male_only", male_only, "Phecodes of men only, whatever the definitions say.");
  keys.add("female_only", female_only, "Phecodes of women only, whatever the definitions say.");
  keys.add("both_sexes", both_sexes, "Phecodes of both sexes, whatever the definitions say.");
  keys.add("exclusions", exclusions,
           "Leaves someone out of a phecode if, by baseline, they had another in its exclusion range.");
  keys.add("min_count", min_count,
           "A case needs a code on this many dates, and the last of those is the date of the event.")
      .at_least(1);
  keys.add("remove", remove, "Rows to take out of the map, such as `E67=513.3`.");
  keys.add("treat_as", treat_as, "Looks one vocabulary up in another's map, such as `icd10=icd10cm`.");
  declare_encoding(keys, encoding);
}

std::vector<Path*> PhecodesOptions::paths() { return all_paths({&definitions, &only_from}, {&map}); }

void OutcomeOptions::declare(Keys& keys) {
  keys.add(
      "time", time,
      "The column with the time of the event or of censoring. A time on or before baseline means prevalent.");
  keys.add("event", event, "The column that is 1 for an event and 0 for censoring.");
  keys.add("event_values", event_values,
           "The values of `event` that mean an event. Every other one then means censoring.");
  keys.add("date", date,
           "In place of `time` and `event`: a column with the time of the first diagnosis, if any.");
  keys.add("codes", codes,
           "In place of columns: codes and ranges, such as `I20-I25 icd9:410-414 opcs4:K40-K46`.");
  keys.add("codes_from", codes_from, "A file with more `codes`, one on each line.");
  keys.add("of", of, "Phecodes or earlier outcomes made of codes. The first of any of them is the event.");
  keys.add("sources", sources, "The `[events]` sections whose codes count. Default: all.");
  keys.add("min_count", min_count,
           "A case needs a code on this many dates, and the last of those is the date of the event.")
      .at_least(1);
  keys.choice("recurrent", recurrent, {"auto", "yes", "no"},
              "Whether Cox models and scans count every event, and not only the first. `auto` does so for "
              "start-stop rows.");
  keys.choice("sex", sex, {"both", "male", "female"}, "Who is at risk.");
  keys.add("end_date", end_date, "The date at which follow-up for this outcome ends.");
  keys.add("description", description, "A label for tables and reports.");
  declare_encoding(keys, encoding);
}

}  // namespace pansurv
