#pragma once

#include "models/model.hpp"

namespace pansurv {

/// The keys of a path of falling penalties.
struct PathOptions {
  /// Below this share of the largest lambda, float scores could no longer meet the tolerance.
  static constexpr double least_lambda_ratio = 1e-4;

  int lambdas = 50;
  std::optional<double> lambda_ratio;
  double tolerance = 8e-4;
  std::optional<int> patience;

  bool ends_itself(Index terms) const { return terms > 200 && !lambda_ratio && !patience; }
  /// Whether to end a path so many points after its best. Unless the study says how far to go, a wide one
  /// ends after `usual` of them: beyond that it fits noise, at tens of passes a point.
  bool out_of_patience(Index since_best, Index terms, int usual) const {
    const int limit = patience.value_or(ends_itself(terms) ? usual : 0);
    return limit > 0 && since_best >= limit;
  }
  /// Whether to end a wide path sooner than that, since its loss has risen by more than it could fall again.
  bool has_overfitted(Index since_best, Index terms, double excess_loss) const {
    return terms > 200 && !lambda_ratio && patience != 0 && since_best >= 3 && excess_loss > 10;
  }
  std::vector<std::string> unpenalised;

  void declare(Keys& keys, const std::string& usual_ratio_help);
  /// Each lambda over the one before.
  double step() const;
  /// For each term: 0 if it is unpenalised, and otherwise 1.
  Eigen::RowVectorXd factors(const FitJob& job) const;
};

/// The keys of an elastic-net path for each outcome.
struct LassoOptions {
  PathOptions path{50, {}, 5e-4, 10, {}};
  double alpha = 1;

  void declare(Keys& keys);
};

}  // namespace pansurv
