#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cohort/dated_records.hpp"
#include "features/dated_source.hpp"
#include "features/encoder.hpp"
#include "features/term_motion.hpp"
#include "neural/sparse_layer.hpp"

namespace pansurv {

/// The terms of a model that reads the dated record itself, for any moment of a life.
///
/// Dated terms come from the records so far, and are 0 for someone without any, so that they are sparse.
/// Besides the cohort's columns they include how recent each diagnosis is, and each measurement's mean and
/// recency. The undated terms keep their values, except that age and the time since baseline advance.
class MovingTerms {
 public:
  /// What it needs to know of some rows.
  struct People {
    DatedRecords records;       ///< of all groups, with this class's numbers for their variables
    std::vector<double> start;  ///< each row's day 0, in days since the person's baseline
    Matrix<float> undated;      ///< on that day
  };
  /// What a fit learns the terms from.
  struct Training {
    const Communicator& comm;
    const Rows& rows;
    const FollowUp& follow_up;
    std::function<bool(const std::string& group)> is_transformed;
  };

  /// Adds the further terms to an Encoder's `state`, whose columns are `features`. It also standardises all
  /// that move anew, over whole lives: a value may be rare, or the same for everyone, at baseline.
  /// Collective.
  static void add_to(Archive& state, const std::vector<Column>& features, const RecordFiles& files,
                     const Training& training);
  static bool are_in(const Archive& state) { return state.has("terms/motion"); }

  /// Nothing moves.
  MovingTerms() = default;
  /// From a state that add_to() has changed. Not collective, as is all below.
  MovingTerms(const Archive& state, const std::vector<Column>& features, const RecordFiles& files);

  /// Places among the Encoder's terms.
  const std::vector<Index>& dated() const { return dated_; }
  const std::vector<Index>& undated() const { return undated_; }

  /// A diagnosis, a prescription or a measurement.
  struct Variable {
    std::string name;
    bool is_event = true;  ///< only the days of its records count, and no values
  };
  /// In an order that depends on the state alone.
  const std::vector<Variable>& variables() const { return variables_; }
  /// What each of dated() makes of which variable.
  const std::vector<DatedColumn>& summaries() const { return summaries_; }
  DatedTerms dated_terms() const { return {terms_, terms_of_variables_, training_levels_, limit_}; }

  /// The place of each row's person in the baseline cohort.
  Rows persons_of(std::span<const Index> rows) const;
  /// Without People::undated.
  People read_records(std::span<const Index> rows) const;
  People read(const Encoder& encoder, std::span<const Index> rows) const;

  /// Appends the dated terms that have a record, numbered as in dated(). `day` counts from baseline, and no
  /// later record plays any part.
  void dated_as_of(std::span<const DatedRecord> records, double day, std::vector<SparseValue>& values) const;
  void undated_as_of(const People& people, Index person, double day, float* values) const;
  /// Corrects the terms of a block of `people` that an Encoder has made from the cohort's columns.
  void overwrite(const People& people, Range block, Matrix<double>& terms) const;

 private:
  /// Model files store these numbers.
  enum class Motion { none, age, since_baseline, dated };
  class Planner;

  struct Group {
    DatedGroup stored;
    std::vector<int> variable_of;  ///< each stored variable's number here, or -1
  };

  const Cohort* cohort_ = nullptr;
  std::shared_ptr<const Hdf5File> baseline_;
  std::vector<Group> groups_;
  std::vector<Variable> variables_;
  std::vector<DatedColumn> summaries_;
  std::vector<Index> dated_, undated_;
  std::vector<DatedTerms::Term> terms_;
  std::vector<DatedTerms::Variable> terms_of_variables_;
  std::vector<double> training_levels_;
  std::vector<AgeingTerm> ageing_;
  /// No standardised value goes beyond this, so that one mistyped measurement cannot rule a hazard.
  float limit_ = 6;
};

/// An Encoder's features, if its terms move. They are passed on as they are.
class MovingColumns : public ColumnSource {
 public:
  /// `people` is the source that the Encoder was given.
  MovingColumns(const Archive& state, std::shared_ptr<const ColumnSource> features,
                const ColumnSource& people);
  /// Null for an Encoder whose terms do not move.
  static const MovingColumns* of(const Encoder& encoder) {
    return dynamic_cast<const MovingColumns*>(&encoder.features());
  }

  const std::vector<Column>& columns() const override { return features_->columns(); }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override {
    features_->read_columns(rows, columns, values);
  }
  const std::shared_ptr<const ColumnSource>& unmoved() const { return features_; }
  /// An error unless `people` was a DatedSource.
  const MovingTerms& terms() const;

 private:
  std::shared_ptr<const ColumnSource> features_;
  std::optional<MovingTerms> terms_;
};

/// A digest of all the dated records behind these features. Not collective.
Fingerprint records_fingerprint(const std::filesystem::path& baseline, const std::vector<Column>& features);

}  // namespace pansurv
