#include "analyses/risk/risk_scale.hpp"

#include <algorithm>
#include <cmath>

#include "analyses/risk/hazards.hpp"
#include "analyses/risk/risk_fit.hpp"
#include "models/networks/fcnn.hpp"
#include "models/parametric/parametric.hpp"

namespace pansurv {
namespace {

bool learns_on_time_scale(const ModelSpec& spec) {
  const Model& model = spec.model();
  const Setting* const objective = spec.section().find("objective");
  return model.traits().learns && dynamic_cast<const LogisticModel*>(&model) == nullptr &&
         dynamic_cast<const FcnnModel*>(&model) == nullptr &&
         (objective == nullptr || objective->value == "cox");
}

/// Whether a term is age, or is a score that mostly follows it.
bool has_term_like_age(const Encoder& encoder, const Rows& rows, const std::vector<double>& ages) {
  constexpr double least_correlation = 0.6;
  Eigen::ArrayXd people = Eigen::ArrayXd::Zero(encoder.terms());
  Eigen::ArrayXd x = people, y = people, xx = people, yy = people, xy = people;
  encoder.encode(rows, [&](Range block, const Matrix<double>& terms) {
    for (Index i = 0; i < block.size(); ++i) {
      const double age = ages[block.begin + i];
      for (Index j = 0; j < terms.cols(); ++j) {
        const double value = terms(i, j);
        if (std::isnan(value + age)) continue;
        people[j] += 1;
        x[j] += value;
        y[j] += age;
        xx[j] += value * value;
        yy[j] += age * age;
        xy[j] += value * age;
      }
    }
  });
  const Eigen::ArrayXd spread = (people * xx - x.square()) * (people * yy - y.square());
  return (spread > 1e-6 && (people * xy - x * y).square() > least_correlation * least_correlation * spread)
      .any();
}

}  // namespace

TimeScale scale_of_risks(const Workspace& workspace, const ModelSpec& spec, const Encoder& encoder, int fold,
                         TimeScale usual) {
  if (usual == TimeScale::followup || learns_on_time_scale(spec)) return usual;
  const Rows rows = evenly_thinned(workspace.split.training(fold), 2000);
  const FollowUp follow_up = workspace.cohort.follow_up(rows, workspace.plan.of(spec).outcomes);
  const double horizon = std::ranges::max(workspace.study.evaluate.horizons) * days_per_year;
  const bool reached =
      std::ranges::any_of(follow_up.exit, [&](double exit) { return exit >= (1 - horizon_slack) * horizon; });
  return reached && has_term_like_age(encoder, rows, follow_up.age) ? TimeScale::followup : usual;
}

}  // namespace pansurv
