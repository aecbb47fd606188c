#include "models/fcnn.hpp"

#include "neural/binary_objective.hpp"

namespace pansurv {

void FcnnModel::declare(Keys& keys) {
  NetworkModel::declare(keys);
  labels_.declare(keys);
}

std::unique_ptr<Objective> FcnnModel::objective(const FitJob& job, Archive& fit) const {
  const std::optional<double> days = labels_.horizon_days(job.comm, job.training.follow_up);
  fit.put_scalar("horizon", days.value_or(not_a_number) / days_per_year);
  return std::make_unique<BinaryObjective>(job.comm, job.training.follow_up, job.validation.follow_up,
                                           LabelRule(days));
}

}  // namespace pansurv
