#pragma once

#include <memory>

#include "core/random.hpp"
#include "trees/tree_ensemble.hpp"

namespace pansurv {

/// Grows forests that predict numbers from the same predictors, on this rank alone.
class RegressionForests {
 public:
  /// `predictors` is [people, predictors]. A leaf has at least `leaf` people.
  RegressionForests(const Matrix<double>& predictors, int depth, int leaf);
  ~RegressionForests();

  TreeEnsemble grow(const Vector<double>& targets, int trees, Random random);

 private:
  struct Binned;
  std::unique_ptr<Binned> binned_;
};

}  // namespace pansurv
