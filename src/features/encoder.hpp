#pragma once

#include <functional>
#include <memory>

#include "cohort/cohort.hpp"
#include "core/arrays.hpp"
#include "features/split_columns.hpp"
#include "features/split_terms.hpp"
#include "features/term_groups.hpp"

namespace pansurv {

class BoundColumns;
class NormalModel;
class TransformedColumns;

/// Turns raw columns into the standardised terms that models see, in a way learnt from training people only.
///
/// A number is one term. A category is one term for each level but the first. A missing value gets the
/// training mean or mode and, where training had any, an indicator term; after learn_expectations() it gets
/// its expectation instead. Every term then has mean 0 and standard deviation 1 (divisor n) in training; a
/// constant one is 0 for everyone.
class Encoder {
 public:
  /// Learns from this rank's `rows` of the source, and returns the state to store. A category's
  /// default_reference becomes its first level, unless the source's references were already chosen.
  /// Collective.
  static Archive fit(const Communicator& comm, const ColumnSource& source, std::span<const Index> columns,
                     std::span<const Index> rows, bool keeps_first_levels = false);

  /// Takes the indicators of gaps out of a state, and makes it fill each gap with its expectation given the
  /// person's other terms. With `reopens_means`, that includes the gaps that a group's preprocessing filled
  /// with the mean. Collective.
  static void learn_expectations(const Communicator& comm, Archive& state, const ColumnSource& source,
                                 std::span<const Index> rows, bool reopens_means);

  /// Applies a stored state to the source's columns of the same names; one that is absent is an error.
  /// A state from fit_preprocessing runs its groups' transforms first.
  Encoder(const Archive& state, const ColumnSource& source);

  /// With these terms alone, which ascend. Without any, it has one constant term.
  Encoder with_terms(std::span<const Index> terms) const;

  Index terms() const { return std::ssize(names_); }
  /// `column`, `column=level` or `column=missing`.
  const std::vector<std::string>& names() const { return names_; }
  /// Original units per standardised unit; 0 for a constant term.
  const std::vector<double>& deviations() const { return deviations_; }
  const std::vector<double>& means() const { return means_; }
  const std::vector<TermOrigin>& origins() const { return origins_; }
  /// The raw or transformed column that a term comes from: its name, group, kind and training levels.
  const Column& column_of(Index term) const;
  /// The source's columns that are the model's features.
  const std::vector<Index>& columns() const { return columns_; }
  /// What the terms are made of: the features after any transforms and formula, with training's levels.
  const ColumnSource& features() const { return *features_; }

  /// Calls use(block, terms) for consecutive blocks of `rows`; `terms` is [block, terms()]. Not collective.
  void encode(std::span<const Index> rows,
              const std::function<void(Range, const Matrix<double>&)>& use) const;
  const TermLayout& layout() const { return *layout_; }
  /// The same terms as encode() gives, in time that follows the dense terms and the sparse ones' unusual
  /// cells.
  void encode_split(std::span<const Index> rows,
                    const std::function<void(Range, const SplitTerms&)>& use) const;
  bool fills_by_expectation() const { return gaps_ != nullptr; }
  /// The same terms with NaN in their gaps, for a fit that fills them itself. Not collective.
  Matrix<double> with_gaps(std::span<const Index> rows) const;
  /// For each column read, the cells so far whose level training never saw. They are treated as missing.
  std::vector<Index> unseen_levels() const;
  /// Those of the features that have any.
  std::vector<std::string> features_with_unseen_levels() const;

 private:
  void lay_out();
  double standardised(Index term, double raw) const;
  void encode_plainly(std::span<const Index> rows, bool keeps_gaps,
                      const std::function<void(Range, Matrix<double>&)>& use) const;

  std::shared_ptr<const TransformedColumns> transformed_;  ///< null without transforms
  std::shared_ptr<const BoundColumns> bound_;
  std::shared_ptr<const ColumnSource> plain_;     ///< bound_, or the same with its gaps reopened
  std::shared_ptr<const ColumnSource> features_;  ///< plain_, or a formula of it
  std::vector<Index> columns_;

  std::vector<std::string> names_;
  std::vector<int> term_columns_;
  std::vector<double> fills_;
  std::vector<double> levels_;  ///< the value that a term indicates; NaN for a number
  std::vector<double> means_;
  std::vector<double> deviations_;
  std::vector<TermOrigin> origins_;
  std::vector<std::uint8_t> is_sparse_;
  std::shared_ptr<const TermLayout> layout_;

  std::shared_ptr<const NormalModel> gaps_;
  /// After with_terms(), expectations still rest on all the terms of this Encoder.
  std::shared_ptr<const Encoder> whole_;
  std::vector<Index> places_in_whole_;
};

/// Such as `column=missing`, or `column=(missing)` if the column has a level of that name.
std::string indicator_name(const Column& column, const std::string& word);

/// Calls use(block, raw) for consecutive blocks of `rows`, small enough to stay in cache. Not collective.
void read_in_blocks(const ColumnSource& source, std::span<const Index> rows, std::span<const Index> columns,
                    const std::function<void(Range, Matrix<double>&)>& use);

/// Those of `rows` that have a value in every column. Not collective.
Rows complete_rows(const ColumnSource& source, std::span<const Index> rows, std::span<const Index> columns);

}  // namespace pansurv
