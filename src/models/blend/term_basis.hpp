#pragma once

#include "models/model.hpp"

namespace pansurv {

/// What a member of a blend reads in place of the terms. Each of its inputs is a function of one term.
class TermBasis {
 public:
  /// These terms, which ascend, as they are.
  static TermBasis of_terms(std::span<const Index> terms);
  /// Each term with long tails becomes its normal score, and then each term with enough values gets
  /// orthogonal polynomials up to `degree` beside it. All have mean 0 and variance 1. Collective.
  static TermBasis of_curves(const FitJob& job, int degree);
  explicit TermBasis(const Archive& stored);
  Archive archive() const;

  Index inputs() const { return std::ssize(inputs_); }
  Index term_of(Index input) const { return inputs_[input].term; }
  /// 1 for the first input of a term, 2 for the next, and so on.
  int degree_of(Index input) const;
  /// The terms that it reads, ascending.
  std::vector<Index> terms() const;
  /// The same basis, for rows that hold those terms alone.
  TermBasis on_its_own_terms() const;
  bool is_identity(Index terms) const;
  /// From one person's terms to their inputs.
  void apply(const double* terms, double* inputs) const;
  /// The same for each row.
  Matrix<double> applied_to(const Matrix<double>& terms) const;

 private:
  /// Straight between its knots, and level beyond them. Without knots, it is the term itself.
  struct Input {
    Index term;
    std::vector<double> knots{};
    std::vector<double> values{};

    double at(double x) const;
  };

  TermBasis() = default;
  /// `sample` has some training people's values of the term.
  void add_curves(Index term, std::vector<double> sample, int degree);

  std::vector<Input> inputs_;
};

}  // namespace pansurv
