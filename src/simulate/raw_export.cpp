#include "simulate/raw_export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "core/random.hpp"
#include "storage/draft.hpp"
#include "storage/output_folder.hpp"
#include "tables/read/cells.hpp"

namespace pansurv {
namespace {

constexpr Index most_exported_diseases = 2500;
constexpr Index first_marker_column = 2;
constexpr Index first_marker_field = 900001;
constexpr std::size_t summary_slots = 6;
constexpr std::size_t report_slots = 3;
/// Keeps these draws apart from those that made the cohort.
constexpr std::uint64_t export_occasion = 1000;

/// A text file that is written in pieces and appears whole.
class GrowingFile {
 public:
  GrowingFile(const std::filesystem::path& path, std::string header)
      : draft_(path, Audience::study_team), text_(std::move(header)) {}

  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    if (text_.size() >= (1 << 20)) flush();
  }
  void publish() {
    flush();
    draft_.publish();
  }

 private:
  void flush() {
    draft_.write(written_, text_.data(), std::ssize(text_));
    written_ += std::ssize(text_);
    text_.clear();
  }

  Draft draft_;
  std::string text_;
  Index written_ = 0;
};

/// Empty for NaN.
std::string date_text(double day, bool day_first = false) {
  if (std::isnan(day)) return "";
  const std::chrono::year_month_day date(std::chrono::sys_days(std::chrono::days(static_cast<int>(day))));
  return fmt::format(fmt::runtime(day_first ? "{2:02}/{1:02}/{0}" : "{0}-{1:02}-{2:02}"),
                     static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

/// A00 to Y99. Z is left for codes that no map has.
std::string icd_of(Index disease) {
  return fmt::format("{}{:02}", static_cast<char>('A' + disease / 100), disease % 100);
}

/// The first two centres are in another nation, whose records end sooner.
double closing_day(Index centre) { return centre < 2 ? day_number(2022, 5, 31) : day_number(2023, 3, 31); }

class UkbExport {
 public:
  UkbExport(const Cohort& cohort, std::uint64_t seed, const std::filesystem::path& folder)
      : cohort_(cohort),
        seed_(seed),
        folder_(folder),
        diseases_(std::ssize(cohort.outcomes()) - 1),
        markers_(std::ssize(cohort.columns()) - first_marker_column - 1),
        exit_class_(cohort.file().read<int>("outcomes/class")),
        main_(folder / "main.csv",
              "\xEF\xBB\xBF\"eid\",\"31-0.0\",\"33-0.0\",\"53-0.0\",\"54-0.0\",\"191-0.0\""),
        episodes_(folder / "hesin.txt", "dnx_hesin_id\teid\tins_index\tepistart\tadmidate\n"),
        diagnoses_(folder / "hesin_diag.txt", "eid\tins_index\tlevel\tdiag_icd9\tdiag_icd10\n"),
        deaths_(folder / "death.txt", "eid\tins_index\tdate_of_death\n"),
        causes_(folder / "death_cause.txt", "eid\tins_index\tcause_icd10\n"),
        withdrawn_(folder / "withdrawn.csv", "") {}

  void write() {
    // Array indices have gaps, and pass 9, so that their order as text is wrong.
    for (const int field : {41270, 41280}) {
      for (std::size_t slot = 0; slot < summary_slots; ++slot) main_.add(",\"{}-0.{}\"", field, 3 * slot);
    }
    for (const int field : {20002, 20008}) {
      for (std::size_t slot = 0; slot < report_slots; ++slot) main_.add(",\"{}-0.{}\"", field, slot);
    }
    main_.add("\r\n");
    Rows outcomes = places_in({0, diseases_});
    for_blocks(cohort_.people(), 8192, [&](Range block) {
      const Rows rows = places_in(block);
      const std::vector<std::string> ids = cohort_.ids(rows);
      const FollowUp follow_up = cohort_.follow_up(rows, outcomes);
      std::vector<double> centres(rows.size());
      cohort_.read_columns(rows, Rows{first_marker_column + markers_}, centres.data());
      for (Index i = 0; i < block.size(); ++i) {
        add_person(ids[i], rows[i], follow_up, i, static_cast<Index>(centres[i]));
        if (rows[i] % 100 != 0) continue;
        add_person("9" + ids[i], rows[i], follow_up, i, static_cast<Index>(centres[i]));
        withdrawn_.add("9{}\r\n", ids[i]);
      }
    });
    for (GrowingFile* file : {&main_, &episodes_, &diagnoses_, &deaths_, &causes_, &withdrawn_})
      file->publish();
    write_markers();
    write_dictionary();
    write_maps();
    write_study();
  }

 private:
  /// A code and its date, as the main table has them.
  using Entries = std::vector<std::pair<std::string, std::string>>;

  void add_entries(const Entries& entries, std::size_t slots) {
    for (const bool dates : {false, true}) {
      for (std::size_t slot = 0; slot < slots; ++slot)
        main_.add(",\"{}\"", slot >= entries.size() ? ""
                             : dates                ? entries[slot].second
                                                    : entries[slot].first);
    }
  }

  void add_person(const std::string& id, Index row, const FollowUp& f, Index i, Index centre) {
    Random random(seed_, Purpose::simulation, row, export_occasion);
    const double exit = std::ceil(f.exit[i * f.classes]);
    const bool died = !std::isnan(f.death[i]);
    const bool lost = !died && random.below(20) == 0;
    const double baseline =
        closing_day(centre) - exit - (died || lost ? static_cast<double>(random.below(700)) : 0);
    // A register goes on after the date up to which it is complete, and may hold a death twice.
    const double death = died                    ? baseline + exit
                         : random.below(50) == 0 ? closing_day(centre) + 9
                                                 : not_a_number;
    for (int copy = 0; copy < 2 && !std::isnan(death); ++copy)
      deaths_.add("{}\t{}\t{}\n", id, copy, date_text(death, true));

    Entries summary;
    Entries reports;
    int episode = 0;
    const auto in_hospital = [&](const std::string& code, double day) {
      if (summary.size() < summary_slots && random.below(2) == 0)
        return void(summary.emplace_back(code, date_text(day)));
      const bool started = random.below(10) != 0;
      episodes_.add("{0}-{1}\t{0}\t{1}\t{2}\t{3}\n", id, episode, started ? date_text(day, true) : "",
                    date_text(started ? day - 3 : day, true));
      diagnoses_.add("{}\t{}\t{}\t\t{}\n", id, episode++, 1 + random.below(2), code);
    };
    const auto some_code = [&](Index disease) { return icd_of(disease) + "0189X"[random.below(5)]; };
    for (const Record& record : f.records_of(i)) {
      const std::int64_t choice = random.below(4);
      if (record.status == Status::event && died && record.time == exit) {
        causes_.add("{}\t1\t{}\n", id, some_code(record.outcome));
        continue;
      }
      if (record.status == Status::event) {
        in_hospital(some_code(record.outcome), baseline + record.time);
      } else if (choice == 0 && reports.size() < report_slots) {
        reports.emplace_back(std::to_string(1000 + record.outcome), random.below(2) == 0 ? "-1" : "1950.5");
      } else {
        in_hospital(some_code(record.outcome),
                    choice == 1 ? day_number(1902, 2, 2) : baseline - (choice == 2 ? 0 : 400));
      }
      if (random.below(2) == 0)
        in_hospital(some_code(record.outcome), baseline + std::fmax(record.time, 0) + 30);
    }
    // None of these is an event: no map has the first, the second is too late, the third is of the other sex.
    const Index disease = random.below(diseases_);
    if (random.below(3) == 0) in_hospital("Z000", baseline + 1);
    if (random.below(3) == 0) in_hospital(some_code(disease), baseline + exit + 1);
    if (std::isnan(f.usual_exit(i, disease))) in_hospital(some_code(disease), baseline + 1);

    main_.add(R"("{}","{}","{}","{}","{}","{}")", id, f.male[i] == 1 ? "Male" : "Female",
              date_text(baseline - std::round(f.age[i] * days_per_year)), date_text(baseline), 11001 + centre,
              date_text(lost ? baseline + exit : not_a_number));
    add_entries(summary, summary_slots);
    add_entries(reports, report_slots);
    main_.add("\r\n");
  }

  /// In the style of R, with people in another order. The first field has two readings and a later visit.
  void write_markers() const {
    GrowingFile file(folder_ / "markers.tab", "f.eid");
    for (Index j = 0; j < markers_; ++j) file.add("\tf.{}.0.0", first_marker_field + j);
    file.add("\tf.{0}.0.1\tf.{0}.1.0\n", first_marker_field);
    const Rows columns = places_in({first_marker_column, first_marker_column + markers_});
    std::vector<double> values;
    for_blocks(markers_ > 0 ? cohort_.people() : 0, 256, [&](Range block) {
      const Rows rows = places_in(block);
      const std::vector<std::string> ids = cohort_.ids(rows);
      values.resize(rows.size() * markers_);
      cohort_.read_columns(rows, columns, values.data());
      for (Index i = block.size() - 1; i >= 0; --i) {
        file.add("{}", ids[i]);
        for (Index j = 0; j <= markers_; ++j) {
          const auto value = static_cast<float>(values[i * markers_ + j % markers_]);
          std::isnan(value) ? file.add("\t{}", i % 3 == 0   ? "NA"
                                               : i % 3 == 1 ? "-121"
                                                            : "Prefer not to answer")
                            : file.add("\t{}", value);
        }
        file.add("\t99\n");
      }
    });
    file.publish();
  }

  void write_dictionary() const {
    std::string text =
        "FieldID\tField\tValueType\tCoding\n31\tSex\tCategorical single\t9\n33\t\"Date of birth\tDate\t\n"
        "54\tAssessment centre\tCategorical single\t10\n";
    for (Index j = 0; j < markers_; ++j) {
      text += fmt::format("{}\t{}\tContinuous\t{}\n", first_marker_field + j,
                          cohort_.columns()[first_marker_column + j].name, j % 10 == 9 ? "513" : "");
    }
    publish_text(folder_ / "dictionary.tsv", text);
    publish_text(
        folder_ / "codings.csv",
        "Coding,Value,Meaning\n9,0,Female\n9,1,Male\n513,-121,Do not know\n513,-818,Prefer not to answer\n");
  }

  /// Disease k is phecode k, reached only by prefix and roll-up.
  void write_maps() const {
    std::string map = "ICD10,PHECODE\n";
    std::string definitions = "phecode,phenotype,sex,category\n";
    std::string reported = "enc6\ticd10\n";
    for (Index k = 0; k < diseases_; ++k) {
      const Outcome& outcome = cohort_.outcomes()[k];
      map += fmt::format("{},{}.10\n", icd_of(k), k + 1);
      definitions += fmt::format("{:03},{},{},{}\n", k + 1, outcome.name,
                                 std::array{"", "Female", "Male"}.at(exit_class_[k]), outcome.category);
      reported += fmt::format("{}\t{}\n", 1000 + k, icd_of(k));
    }
    publish_text(folder_ / "phecode_map.csv", map);
    publish_text(folder_ / "phecode_definitions.csv", definitions);
    publish_text(folder_ / "self_report.tsv", reported);
  }

  void write_study() const {
    std::string groups;
    const std::vector<Column>& columns = cohort_.columns();
    for (Index j = 0; j < first_marker_column + markers_; ++j) {
      if (j == 0 || columns[j].group != columns[j - 1].group)
        groups += fmt::format("\n\n[features.{}]\nprecision = single\ncolumns =", columns[j].group);
      groups +=
          " " + (j < first_marker_column ? columns[j].name
                                         : std::to_string(first_marker_field + j - first_marker_column));
    }
    publish_text(
        folder_ / "study.ini",
        fmt::format(R"(# Imports the simulated files in this folder. Add models to fit them.
[ukb]
dictionary = dictionary.tsv
codings = codings.csv

[participants]
file = main.csv
join = markers.tab death.txt
baseline = 53
birth_date = 33
sex = 31
end = 191
death_date = date_of_death
end_date = {}
provider = 54
provider_ends = 11001={} 11002={}
date_order = day_first
withdrawals = withdrawn.csv{}

[events.summary]
code = 41270
date = 41280
vocabulary = icd10

[events.hospital]
file = hesin_diag.txt
code = diag_icd10
dates_from = hesin.txt
date = epistart admidate
vocabulary = icd10

[events.certificates]
file = death_cause.txt
code = cause_icd10
dates_from = death.txt
date = date_of_death
vocabulary = icd10

[events.reported]
code = 20002
date = 20008
date_format = year
translate = self_report.tsv
prevalence_only = yes

[phecodes]
map = phecode_map.csv
definitions = phecode_definitions.csv
only_from = phecode_definitions.csv
)",
                    date_text(closing_day(2)), date_text(closing_day(0)), date_text(closing_day(1)), groups));
  }

  const Cohort& cohort_;
  std::uint64_t seed_;
  std::filesystem::path folder_;
  Index diseases_;
  Index markers_;
  std::vector<int> exit_class_;
  GrowingFile main_;
  GrowingFile episodes_;
  GrowingFile diagnoses_;
  GrowingFile deaths_;
  GrowingFile causes_;
  GrowingFile withdrawn_;
};

}  // namespace

void export_as_ukb(const Communicator& comm, const Cohort& cohort, std::uint64_t seed,
                   const std::filesystem::path& folder) {
  if (std::ssize(cohort.outcomes()) - 1 > most_exported_diseases)
    bad_input("simulate.raw_files: there are codes for only {} diseases; simulate fewer",
              most_exported_diseases);
  comm.on_root([&] {
    remove_result(folder / "study.ini");
    UkbExport(cohort, seed, folder).write();
  });
}

}  // namespace pansurv
