#include "features/moving_terms.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "cohort/landmarks.hpp"
#include "core/fingerprint.hpp"
#include "features/dated_columns.hpp"

namespace pansurv {
namespace {

std::vector<double> training_numbers_of_levels(const Column& given, const Column& learnt) {
  std::vector<double> numbers;
  for (const std::string& level : given.levels) {
    const auto found = std::ranges::find(learnt.levels, level);
    numbers.push_back(found == learnt.levels.end() ? not_a_number
                                                   : static_cast<double>(found - learnt.levels.begin()));
  }
  return numbers;
}

}  // namespace

MovingTerms::MovingTerms(const Archive& state, const std::vector<Column>& features, const RecordFiles& files)
    : cohort_(files.cohort), baseline_(std::make_shared<Hdf5File>(Hdf5File::open(files.baseline))) {
  const DatedColumns columns(*cohort_, *baseline_);
  const auto &motions = state.get<int>("terms/motion"), &summaries = state.get<int>("terms/summary"),
             &feature_of = state.get<int>("terms/column");
  const auto &years = state.get<double>("terms/years"), &levels = state.get<double>("terms/level"),
             &means = state.get<double>("terms/mean"), &deviations = state.get<double>("terms/deviation");
  std::vector<const DatedGroup*> known;
  for (Index t = 0; t < std::ssize(feature_of); ++t) {
    const auto motion = static_cast<Motion>(motions.at(t));
    const double scale = deviations.at(t) > 0 ? 1 / deviations[t] : 0;
    if (motion == Motion::age || motion == Motion::since_baseline)
      ageing_.push_back({std::ssize(undated_), scale / days_per_year, motion == Motion::since_baseline});
    (motion == Motion::dated ? dated_ : undated_).push_back(t);
    if (motion != Motion::dated) continue;

    const Column& feature = features.at(feature_of[t]);
    const DatedColumns::Found found = columns.find(feature.name);
    if (found.group == nullptr) {
      bad_input(
          "a `trajectory` model learnt from the dated records of '{}', which has none here; define its "
          "group as in the model's study",
          feature.name);
    }
    const Index g = std::ranges::find(known, found.group) - known.begin();
    if (g == std::ssize(known)) {
      known.push_back(found.group);
      groups_.push_back({*found.group, std::vector<int>(found.group->variables().size(), -1)});
    }
    int& variable = groups_[g].variable_of.at(found.summary.variable);
    if (variable < 0) {
      variable = static_cast<int>(variables_.size());
      variables_.push_back({found.group->variables()[found.summary.variable]});
      terms_of_variables_.push_back({{}, found.group->look_back()});
    }
    const auto summary = static_cast<Summary>(summaries.at(t));
    if (reads_values(summary)) variables_[variable].is_event = false;
    const Index first_level = std::ssize(training_levels_);
    if (summary == Summary::last)
      std::ranges::copy(training_numbers_of_levels(*found.column, feature),
                        std::back_inserter(training_levels_));
    summaries_.push_back({variable, summary, years.at(t)});
    terms_.push_back({summaries_.back(),
                      static_cast<int>(terms_.size()),
                      levels.at(t),
                      means.at(t),
                      scale,
                      {first_level, std::ssize(training_levels_)}});
  }
  std::ranges::stable_sort(terms_, {}, [](const DatedTerms::Term& term) { return term.column.variable; });
  for (Index t = 0; t < std::ssize(terms_); ++t) {
    Range& own = terms_of_variables_[terms_[t].column.variable].terms;
    own = {own.size() > 0 ? own.begin : t, t + 1};
  }
}

Rows MovingTerms::persons_of(std::span<const Index> rows) const {
  return has_landmarks(*cohort_) ? cohort_->file().read_rows<Index>("landmarks/person", rows)
                                 : Rows(rows.begin(), rows.end());
}

MovingTerms::People MovingTerms::read_records(std::span<const Index> rows) const {
  People people{{}, std::vector<double>(rows.size()), {}};
  if (has_landmarks(*cohort_)) people.start = cohort_->file().read_rows<double>("landmarks/start", rows);
  const Rows persons = persons_of(rows);
  std::vector<DatedRecord>& all = people.records.records;
  for_blocks(std::ssize(persons), 8192, [&](Range block) {
    std::vector<DatedRecords> stored;
    for (const Group& group : groups_)
      stored.push_back(
          group.stored.read_records(*baseline_, std::span(persons).subspan(block.begin, block.size())));
    for (Index i = 0; i < block.size(); ++i) {
      for (std::size_t g = 0; g < groups_.size(); ++g) {
        for (const DatedRecord& record : stored[g].of(i)) {
          if (const int variable = groups_[g].variable_of[record.variable]; variable >= 0)
            all.push_back({variable, record.day, record.value});
        }
      }
      const std::span<DatedRecord> own = std::span(all).subspan(people.records.first.back());
      if (!std::ranges::is_sorted(own, {}, &DatedRecord::variable))
        std::ranges::stable_sort(own, {}, &DatedRecord::variable);
      people.records.first.push_back(std::ssize(all));
    }
  });
  return people;
}

MovingTerms::People MovingTerms::read(const Encoder& encoder, std::span<const Index> rows) const {
  People people = read_records(rows);
  people.undated.resize(std::ssize(rows), std::ssize(undated_));
  if (undated_.empty()) return people;
  encoder.with_terms(undated_).encode(rows, [&](Range block, const Matrix<double>& terms) {
    people.undated.middleRows(block.begin, block.size()) = terms.cast<float>();
  });
  return people;
}

void MovingTerms::dated_as_of(std::span<const DatedRecord> records, double day,
                              std::vector<SparseValue>& values) const {
  const DatedTerms terms = dated_terms();
  while (!records.empty())
    terms.take_variable(records, day, [&](int input, float value) { values.push_back({input, value}); });
}

void MovingTerms::undated_as_of(const People& people, Index person, double day, float* values) const {
  std::copy_n(people.undated.data() + person * people.undated.cols(), people.undated.cols(), values);
  for (const AgeingTerm& term : ageing_)
    values[term.undated] = term.on(day, people.start[person], values[term.undated]);
}

void MovingTerms::overwrite(const People& people, Range block, Matrix<double>& terms) const {
  std::vector<SparseValue> values;
  std::vector<double> kept(undated_.size());
  for (Index i = 0; i < block.size(); ++i) {
    for (std::size_t j = 0; j < kept.size(); ++j) kept[j] = terms(i, undated_[j]);
    const double start = people.start[block.begin + i];
    for (const AgeingTerm& term : ageing_) {
      if (term.since_baseline) kept[term.undated] = term.on(start, start, 0);
    }
    terms.row(i).setZero();
    for (std::size_t j = 0; j < kept.size(); ++j) terms(i, undated_[j]) = kept[j];
    values.clear();
    dated_as_of(people.records.of(block.begin + i), start, values);
    for (const SparseValue& value : values) terms(i, dated_[value.input]) = value.value;
  }
}

MovingColumns::MovingColumns(const Archive& state, std::shared_ptr<const ColumnSource> features,
                             const ColumnSource& people)
    : features_(std::move(features)) {
  if (const auto* dated = dynamic_cast<const DatedSource*>(&people))
    terms_.emplace(state, features_->columns(), dated->record_files());
}

const MovingTerms& MovingColumns::terms() const {
  if (!terms_) fail("a model that reads dated records was given columns without any");
  return *terms_;
}

Fingerprint records_fingerprint(const std::filesystem::path& baseline, const std::vector<Column>& features) {
  const Hdf5File file = Hdf5File::open(baseline);
  Fingerprint digest;
  std::set<std::string> seen{""};
  for (const Column& column : features) {
    if (!seen.insert(column.group).second) continue;
    if (const auto dated = DatedGroup::read(file, column.group))
      digest.add(dated->checksum()).add(dated->look_back());
  }
  return digest;
}

}  // namespace pansurv
