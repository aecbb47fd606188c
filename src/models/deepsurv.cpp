#include "models/deepsurv.hpp"

#include "neural/cox_objective.hpp"

namespace pansurv {

std::unique_ptr<Objective> DeepSurvModel::objective(const FitJob& job, Archive& /*fit*/) const {
  const Timeline training(job.comm, job.training.follow_up, job.time.scale);
  const Timeline validation(job.comm, job.validation.follow_up, job.time.scale);
  return std::make_unique<CoxObjective>(job.comm, training, validation, job.time.ties);
}

}  // namespace pansurv
