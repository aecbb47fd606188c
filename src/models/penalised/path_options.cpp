#include "models/penalised/path_options.hpp"

#include <cmath>

#include "core/text.hpp"
#include "features/formula.hpp"

namespace pansurv {

void PathOptions::declare(Keys& keys, const std::string& usual_ratio_help) {
  keys.add("lambdas", lambdas,
           "The number of penalties to try, from the one at which every coefficient is zero.")
      .at_least(2)
      .at_most(1000);
  keys.add("lambda_ratio", lambda_ratio,
           "The weakest penalty, as a share of the strongest. " + usual_ratio_help)
      .at_least(least_lambda_ratio)
      .below(1)
      .unset_as("auto");
  keys.add("tolerance", tolerance,
           "How nearly a solution must meet the optimality (KKT) conditions, as a share of lambda.")
      .at_least(1e-5)
      .at_most(0.1);
  keys.add("patience", patience,
           "Ends the path after this many lambdas without a better validation loss; 0 solves all of it. "
           "`auto` ends it early only with over 200 terms and no `lambda_ratio`.")
      .at_least(0)
      .unset_as("auto");
  keys.add("unpenalised", unpenalised,
           "Feature groups, features or terms that are always in the model, without a penalty.");
}

double PathOptions::step() const { return std::pow(lambda_ratio.value_or(0.01), 1.0 / (lambdas - 1)); }

Eigen::RowVectorXd PathOptions::factors(const FitJob& job) const {
  const std::vector<std::string>& terms = job.encoder.names();
  Eigen::RowVectorXd factors = Eigen::RowVectorXd::Ones(std::ssize(terms));
  for (const std::string& word : unpenalised) {
    std::vector<std::string> patterns{word};
    for (const Column& column : job.cohort.columns()) {
      if (column.group == word) patterns.push_back(column.name);
    }
    bool any = false;
    for (Index j = 0; j < factors.size(); ++j) {
      if (std::ranges::none_of(patterns,
                               [&](const std::string& pattern) { return term_matches(pattern, terms[j]); }))
        continue;
      factors[j] = 0;
      any = true;
    }
    if (!any)
      bad_input("{}: unpenalised: the model has no feature called '{}'; {}", job.label, word,
                suggest_nearest(word, terms));
  }
  if (factors.sum() == 0)
    bad_input("{}: unpenalised: no term is left to penalise; use a model without a penalty", job.label);
  return factors;
}

void LassoOptions::declare(Keys& keys) {
  path.declare(keys, "`auto` is 0.01.");
  keys.add("alpha", alpha, "The lasso's share of the penalty; the rest is a ridge.")
      .at_least(0.001)
      .at_most(1);
}

}  // namespace pansurv
