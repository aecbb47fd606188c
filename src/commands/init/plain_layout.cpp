#include <algorithm>
#include <set>
#include <utility>

#include "cohort/death.hpp"
#include "commands/init/follow_up_guess.hpp"
#include "commands/init/layouts.hpp"
#include "commands/init/repeated_rows.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "import/import_state.hpp"

namespace pansurv {
namespace {

using Holds = ColumnProfile::Kind;

bool is_id_name(const ColumnProfile& column) {
  return column.is_called(
             "id eid pid iid randid subjid usubjid patid ptid patientid subjectid personid userid seqn "
             "seqno rownames unnamed") ||
         (column.words.size() <= 2 && column.is_called("patient subject participant person") &&
          column.distinct > 20);
}

/// Null if the table has none.
const ColumnProfile* id_column_of(const TableProfile& table) {
  for (const char* name : {"id", "eid", "person_id", "patient_id", "subject_id", "participant_id"}) {
    if (const ColumnProfile* column = table.find(name)) return column;
  }
  const ColumnProfile* best = nullptr;
  const auto preference = [](const ColumnProfile& c) {
    return std::pair(!c.is_called("rownames unnamed"), c.distinct);
  };
  for (const ColumnProfile& column : table.columns) {
    if (is_id_name(column) && column.missing == 0 &&
        (best == nullptr || preference(column) > preference(*best)))
      best = &column;
  }
  const ColumnProfile& first = table.columns.front();
  const bool first_names_people = first.kind == Holds::text && first.is_unique() && !first.name.empty();
  return best == nullptr && first_names_people ? &first : best;
}

/// A table of dated records: diagnoses, or measurements if it has values.
struct RecordTable {
  const TableProfile* table;
  const ColumnProfile* id;
  const ColumnProfile* code = nullptr;
  const ColumnProfile* time = nullptr;
  const ColumnProfile* value = nullptr;
};

std::optional<RecordTable> as_record_table(const TableProfile& table) {
  constexpr const char* code_words =
      "*code* icd* diag* dx disease* condition* event test name analyte variable";
  RecordTable records{&table, id_column_of(table)};
  if (records.id == nullptr || table.columns.size() > 12) return std::nullopt;
  for (const ColumnProfile& column : table.columns) {
    if (&column == records.id || is_id_name(column) || column.name.empty()) continue;
    if (is_time_column(column)) {
      if (records.time == nullptr) records.time = &column;
    } else if (column.is_called("value result") && column.kind != Holds::text) {
      records.value = &column;
    } else if (column.is_called(code_words) && (column.kind != Holds::number || column.highest > 4)) {
      if (records.code == nullptr || !records.code->is_called(code_words)) records.code = &column;
    } else if (records.code == nullptr && column.kind == Holds::text && !records.id->is_unique()) {
      records.code = &column;
    }
  }
  const bool is_dated = records.time != nullptr || records.value != nullptr;
  const bool is_narrow = !records.id->is_unique() || table.columns.size() <= 4;
  return records.code != nullptr && is_dated && is_narrow ? std::optional(records) : std::nullopt;
}

bool has_icd10_codes(const ColumnProfile& column) {
  const auto is_code = [](const std::string& code) {
    return code.size() >= 3 && std::isalpha(static_cast<unsigned char>(code[0])) != 0 &&
           parse_whole_number(code.substr(1, 2));
  };
  return !column.levels.empty() &&
         10 * std::ranges::count_if(column.levels, is_code) > 9 * std::ssize(column.levels);
}

class PlainStudy {
 public:
  PlainStudy(Profiles& tables, StudyDraft& draft) : draft_(draft) {
    for (TableProfile& table : tables) {
      if (table.rows == 0) bad_input("{}: has no rows below its header; check the file", table.path.string());
      const std::optional<RecordTable> records = tables.size() > 1 ? as_record_table(table) : std::nullopt;
      records ? records_.push_back(*records) : wide_.push_back(&table);
    }
    if (wide_.empty()) bad_input("none of the files has one row per person; give such a table too");
    // The table with follow-up, or else with most people, defines the cohort.
    std::ranges::stable_sort(wide_, {}, [](const TableProfile* table) {
      return std::pair(std::ranges::none_of(table->columns, is_time_column), -table->rows);
    });
    choose_people();
  }

  void write(const Profiles& phecodes) {
    const ColumnProfile* age = find([](const ColumnProfile& c) {
      const bool at_baseline =
          c.words.size() == 1 || c.is_called("base* entry recruit* enrol* years yrs assess* index");
      return c.is_called("age") && at_baseline && c.kind == Holds::number && c.lowest >= 0 && c.highest < 120;
    });
    const bool has_diagnoses =
        std::ranges::any_of(records_, [](const auto& r) { return r.value == nullptr; });
    const FollowUpGuess follow_up(columns_, age, has_diagnoses);
    write_participants(follow_up, age);
    if (!follow_up.unit.empty()) {
      draft_.section("time");
      draft_.guess("unit", follow_up.unit,
                   fmt::format("{} goes up to {:g}", follow_up.end->name, follow_up.end->highest));
    }
    for (const OutcomeGuess& outcome : follow_up.outcomes) write_outcome(outcome);
    for (const RecordTable& records : records_) write_records(records, !phecodes.empty());
    draft_phecodes(phecodes, draft_);
    if (!has_diagnoses && follow_up.outcomes.empty() && follow_up.death.time == nullptr) {
      bad_input(
          "{}: no columns look like an outcome; call them `time` and `event`, or give a table of diagnoses "
          "too",
          wide_.front()->path.string());
    }
    const Index features = write_features(follow_up, age);
    draft_.add_analysis(wide_.front()->is_whole ? wide_.front()->rows : 500'000, features, follow_up.years(),
                        name_of(cluster_));
  }

 private:
  void choose_people() {
    TableProfile& people = *wide_.front();
    id_ = id_column_of(people);
    if (id_ == nullptr && wide_.size() + records_.size() > 1)
      bad_input("{}: no column looks like an id, by which to join the tables; call it `id`",
                people.path.string());
    start_ = start_column(people);
    if (start_ == nullptr && id_ != nullptr && id_->distinct < people.rows - id_->missing)
      settle_repeated_ids(people);
    for (const TableProfile* table : wide_) {
      const ColumnProfile* id = table == &people ? id_ : table->find(id_->name);
      if (table != &people && (id == nullptr || !id->is_unique())) {
        unused_files_.push_back(table->path.string());
        continue;
      }
      if (table != &people) joined_.push_back(table->path.string());
      for (const ColumnProfile& column : table->columns) {
        const auto same_name = [&](const ColumnProfile* other) {
          return equal_ignoring_case(other->name, column.name);
        };
        if (&column != id && &column != cluster_ && &column != start_ && !column.name.empty() &&
            std::ranges::none_of(columns_, same_name))
          columns_.push_back(&column);
      }
    }
  }

  void settle_repeated_ids(TableProfile& people) {
    if (wide_.size() + records_.size() == 1 && has_independent_rows(people, *id_)) {
      cluster_ = std::exchange(id_, nullptr);
      return;
    }
    const ColumnProfile* marker = first_row_marker(people, *id_);
    if (marker == nullptr) {
      bad_input(
          "{}: the ids in column {} repeat, and no column marks each person's first row; give a table with "
          "one row per person first",
          people.path.string(), shown(id_->name));
    }
    first_visit_ = marker->name + "=" + marker->label(marker->lowest);
    people.keep_rows(*marker, marker->lowest);
  }

  const ColumnProfile* find(const std::function<bool(const ColumnProfile&)>& fits) const {
    const auto found =
        std::ranges::find_if(columns_, [&](const ColumnProfile* column) { return fits(*column); });
    return found == columns_.end() ? nullptr : *found;
  }

  static std::string name_of(const ColumnProfile* column) { return column == nullptr ? "" : column->name; }

  /// Writes the value that means an event, unless the import would take the column rightly by itself.
  void write_event_value(const char* key, const OutcomeGuess& outcome) {
    const ColumnProfile& event = *outcome.event;
    if (event.kind == Holds::number && event.lowest == 0 && event.highest == 1 && outcome.event_value == 1)
      return;
    std::set<std::string> labels;
    for (const double value : event.values) {
      if (!std::isnan(value)) labels.insert(event.label(value));
    }
    draft_.guess(key, event.label(outcome.event_value),
                 "its values are " + joined({labels.begin(), labels.end()}, ", "));
  }

  void write_participants(const FollowUpGuess& follow_up, const ColumnProfile* age) {
    draft_.section("participants");
    draft_.set("file", wide_.front()->path.string());
    draft_.set("join", joined_);
    draft_.list("Not used, since they have no row for each id", unused_files_);
    draft_.set("id", id_ != nullptr ? id_->name : "row",
               id_ != nullptr ? "" : "no column tells the rows apart, so they are numbered");
    draft_.guess("where", first_visit_, "people have several rows, and this keeps one of each");
    draft_.guess("baseline", name_of(follow_up.baseline), "the date from which risks are predicted");
    draft_.guess("start", name_of(start_), "when each row's follow-up starts; a person may have several");
    draft_.guess("end", name_of(follow_up.end), "the end of follow-up");
    if (follow_up.baseline != nullptr && follow_up.end == nullptr)
      draft_.guess("end_date", date_text(last_date()),
                   "the last date in the files; give the date to which records are complete");
    if (follow_up.death.event != nullptr) {
      draft_.guess("died", follow_up.death.event->name, "whether follow-up ended in death");
      write_event_value("died_values", follow_up.death);
    } else {
      draft_.guess("death_date", name_of(follow_up.death.time), "the date of death");
    }
    draft_.guess("age", name_of(age), "years at baseline");
    if (age == nullptr) draft_.guess("birth_date", name_of(follow_up.birth), "it gives the feature `age`");
    write_sex();
    const auto has_dates = [](bool ambiguous) {
      return
          [=](const ColumnProfile& c) { return c.kind == Holds::date && c.has_ambiguous_dates == ambiguous; };
    };
    if (find(has_dates(true)) != nullptr && find(has_dates(false)) == nullptr)
      draft_.guess("date_order", "day_first", "the dates fit month_first too");
    const auto differs_in_case = [](const ColumnProfile& c) {
      std::set<std::string> lower;
      for (const std::string& level : c.levels) lower.insert(lower_case(level));
      return lower.size() < c.levels.size();
    };
    if (const ColumnProfile* column = find(differs_in_case))
      draft_.guess("letter_case", "ignore", column->name + " has values that differ only in letter case");
  }

  void write_sex() {
    const ColumnProfile* sex = find([](const ColumnProfile& c) {
      const auto is_sex = [](const std::string& level) {
        return is_among(level, {"m", "f", "male", "female"});
      };
      const bool is_coded = c.kind == Holds::number && c.distinct == 2 && c.lowest >= 0 && c.highest <= 2;
      return c.is_called("sex gender male female") &&
             (is_coded || (c.kind == Holds::text && std::ranges::all_of(c.levels, is_sex)));
    });
    if (sex == nullptr) return;
    const bool marks_women = sex->kind == Holds::number && sex->is_called("female");
    draft_.guess("sex", sex->name,
                 sex->kind == Holds::number && !marks_women ? "1 means male" : "sex at birth");
    if (marks_women) draft_.set("male_values", sex->label(sex->lowest));
  }

  double last_date() const {
    ProfiledColumns dates = columns_;
    for (const RecordTable& records : records_) dates.push_back(records.time);
    double last = 0;
    for (const ColumnProfile* column : dates) {
      for (std::size_t i = 0; column != nullptr && column->kind == Holds::date && i < column->values.size();
           ++i) {
        if (!is_open_date(column->values[i])) last = std::fmax(last, column->values[i]);
      }
    }
    return last;
  }

  std::string unique_name(const std::string& wanted) {
    std::string name = section_name(wanted);
    while (!names_.insert(name).second) name += "_";
    return name;
  }

  void write_outcome(const OutcomeGuess& outcome) {
    if (outcome.event == nullptr) {
      Words words = outcome.time->words;
      if (words.size() > 1)
        std::erase_if(words, [](const auto& word) {
          return is_among(word, {"date", "dt", "of", "time", "to"});
        });
      draft_.section("outcome." + unique_name(joined(words, "_")));
      return draft_.guess("date", outcome.time->name, "when it first happened; empty if it did not");
    }
    const ColumnProfile& event = *outcome.event;
    const bool is_one_of_several = event.distinct > 2;
    const std::string ending =
        (event.kind == Holds::text ? "" : event.name + "_") + event.label(outcome.event_value);
    draft_.section("outcome." + unique_name(is_one_of_several ? ending : event.name));
    draft_.guess("time", outcome.time->name, "of the event, or else of censoring");
    draft_.guess("event", event.name, "whether it happened");
    write_event_value("event_values", outcome);
    if (is_one_of_several)
      draft_.comment(
          "Other outcomes' risks take this ending as censoring, unless participants.competing names it.");
  }

  void write_records(const RecordTable& records, bool has_map) {
    const bool measures = records.value != nullptr;
    draft_.section((measures ? "features." : "events.") + unique_name(records.table->stem()));
    draft_.set("file", records.table->path.string());
    if (!equal_ignoring_case(records.id->name, id_->name))
      draft_.guess("id", records.id->name, "the same ids as above");
    if (measures) {
      draft_.guess("name", records.code->name, "each distinct name is a feature");
      draft_.set("value", records.value->name);
      return draft_.guess("date", name_of(records.time), "a feature is the last value on or before baseline");
    }
    const bool is_icd10 = has_icd10_codes(*records.code);
    draft_.guess("code", records.code->name,
                 is_icd10 && has_map ? "the diagnoses" : "each distinct code is an outcome");
    draft_.guess("date", records.time->name, "a diagnosis on or before baseline is prevalent");
    if (is_icd10 && has_map)
      draft_.guess("vocabulary", "icd10", "or icd10cm, for records from the United States");
    if (is_icd10 && !has_map)
      draft_.comment("To group these codes into diseases, give `init` a phecode map too.");
  }

  Index write_features(const FollowUpGuess& follow_up, const ColumnProfile* age) {
    Words features, categories, future, ids, unusable;
    if (age == nullptr && follow_up.birth != nullptr) features.emplace_back("age");
    for (const ColumnProfile* column : columns_) {
      if (follow_up.uses(column) || first_visit_.starts_with(column->name + "=")) continue;
      const bool has_many_levels = column->kind == Holds::text && column->distinct > 30;
      const bool is_unusable = column->kind == Holds::empty || column->kind == Holds::mixed ||
                               column->kind == Holds::date || column->distinct < 2 ||
                               column->name.find_first_of("*\n") != std::string::npos;
      const bool is_id = is_id_name(*column) || column->is_called("split fold set weights");
      (is_id                                                   ? ids
       : is_unusable                                           ? unusable
       : column != age && follow_up.looks_like_future(*column) ? future
       : has_many_levels                                       ? unusable
                                                               : features)
          .push_back(column->name);
      if (!features.empty() && features.back() == column->name && column->kind == Holds::number &&
          column->distinct > 2 && column->distinct <= 30 &&
          column->is_called("cent* site inst region race ethnic*"))
        categories.push_back(column->name);
    }
    const bool has_long_table =
        std::ranges::any_of(records_, [](const auto& r) { return r.value != nullptr; });
    if (features.empty() && !has_long_table)
      bad_input("{}: no column looks like a feature measured at baseline; add some",
                wide_.front()->path.string());
    if (!features.empty()) draft_.section("features.baseline");
    if (features.size() <= 100) {
      draft_.guess("columns", features, "all must be known at baseline");
    } else {
      draft_.guess("columns", age == nullptr && follow_up.birth != nullptr ? Words{"age", "*"} : Words{"*"},
                   "all must be known at baseline");
      Words others = future;
      for (const Words* names : {&ids, &unusable}) others.insert(others.end(), names->begin(), names->end());
      draft_.set("except", others);
    }
    draft_.guess("categorical", categories, "these numbers are names");
    draft_.list("Left out, since they look like the future", future);
    draft_.list("Left out as ids", ids);
    draft_.list("Left out as empty, constant, dates, free text, or numbers mixed with text", unusable);
    return std::ssize(features);
  }

  StudyDraft& draft_;
  std::vector<TableProfile*> wide_;
  std::vector<RecordTable> records_;
  const ColumnProfile* id_ = nullptr;
  const ColumnProfile* cluster_ = nullptr;  ///< the person, where each has several rows that all count
  const ColumnProfile* start_ = nullptr;
  std::string first_visit_;
  Words joined_, unused_files_;
  ProfiledColumns columns_;
  std::set<std::string> names_ = {death_outcome, "baseline"};
};

}  // namespace

void draft_plain_study(Profiles& tables, const Profiles& phecodes, StudyDraft& draft) {
  PlainStudy(tables, draft).write(phecodes);
}

}  // namespace pansurv
