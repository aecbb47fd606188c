#pragma once

#include "cohort/cohort.hpp"
#include "parameters/keys.hpp"

namespace pansurv {

/// How a regression's terms differ from its plain features.
struct FormulaOptions {
  std::vector<std::string> reference;
  std::vector<std::string> log;
  std::vector<std::string> splines;
  int knots = 4;
  std::vector<std::string> interactions;
  std::vector<std::string> contrasts;

  void declare(Keys& keys);
  bool plain() const {
    return reference.empty() && log.empty() && splines.empty() && interactions.empty() && contrasts.empty();
  }
};

/// Features with other reference levels and logarithms, and after them the splines' curved terms and the
/// interactions. Those take a missing feature at its training mean or mode, so that the feature's own
/// indicator serves for all.
class FormulaColumns : public ColumnSource {
 public:
  /// Learns from this rank's `rows`. Returns Encoder::fit's "terms" for the new columns, and the state of
  /// this class under "formula". Errors start with `where`. Collective.
  static Archive fit(const Communicator& comm, const FormulaOptions& options, const ColumnSource& features,
                     std::span<const Index> rows, const std::string& where);

  /// `features` must outlive this, and have the levels that they had in training. If it `keeps_gaps`, a term
  /// that rests on a missing feature is missing.
  FormulaColumns(const Archive& state, const ColumnSource& features, bool keeps_gaps = false);

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override;
  bool is_sparse(Index column) const override {
    return column < std::ssize(fills_) && logged_[column] == 0 && features_->is_sparse(column);
  }
  SparseCells read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const override {
    return features_->read_nonzeros(rows, columns);
  }

  /// The features before the formula. They are the first columns, in the same order.
  const ColumnSource& plain() const { return *features_; }
  /// The feature that a column comes from and, for an interaction, the second; otherwise -1.
  std::array<int, 2> made_of(Index column) const;
  /// The two values whose product is an interaction, from one person's first columns.
  std::array<double, 2> factors_of(Index column, const double* features) const;

 private:
  /// A feature's value, or whether it has a level.
  struct Part {
    int feature = -1;
    int level = -1;
  };
  /// The product of two parts or, if there is no second, a restricted cubic in the first.
  struct Addition {
    Part first;
    Part second;
    std::array<double, 4> knots{};  ///< the first, its own, and the last two
  };

  explicit FormulaColumns(const ColumnSource& features);
  void set_reference(Index feature, int level);
  void take_log(Index feature);
  void add(std::string name, Addition addition);
  void add_spline(Index feature, const std::vector<double>& knots);
  void add_interaction(Index first, Index second);
  double value_of(Part part, const double* features) const;
  double value_of(const Addition& addition, const double* features) const;
  Archive state() const;

  const ColumnSource* features_;
  bool keeps_gaps_ = false;
  std::vector<Column> columns_;
  std::vector<int> references_;  ///< [feature] the level that is moved to the front
  std::vector<std::uint8_t> logged_;
  std::vector<double> fills_;
  std::vector<Addition> additions_;
};

/// A column's values among the `rows` of all ranks, without its gaps. Collective.
std::vector<double> observed_values(const Communicator& comm, const ColumnSource& source, Index column,
                                    std::span<const Index> rows);
/// At Harrell's quantiles of values without gaps. Ties may leave fewer than `count`.
std::vector<double> spline_knots(std::vector<double> values, int count);
/// One curved term of a spline that is straight beyond its outer knots. `knots` are the first, its own and
/// the last two.
double restricted_cubic(double x, const std::array<double, 4>& knots);

/// Whether a term comes from a column that fits `pattern` alone, or fits it by its own name.
bool term_matches(const std::string& pattern, const std::string& term);

}  // namespace pansurv
