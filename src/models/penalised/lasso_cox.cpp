#include "models/penalised/lasso_cox.hpp"

#include "models/linear/gpu_terms.hpp"
#include "models/linear/term_choice.hpp"
#include "models/penalised/lasso_paths.hpp"

namespace pansurv {

std::vector<Index> LassoCoxModel::choose_terms(const FitJob& job, Archive& /*reasons*/) const {
  return steepest_terms(job, sampling_weights(job, job.training), options_.path.factors(job),
                        screen_.value());
}

void LassoCoxModel::check(const FitJob& job) const {
  LinearModel::check(job);
  options_.path.factors(job);
  require_gpus_hold_design(job, true);
}

Archive LassoCoxModel::fit(const FitJob& job) const {
  FitNotes notes;
  return LassoPaths(job, *this, options_, LabelRule(std::nullopt), 0, cox_losses(job, *this), notes).archive;
}

}  // namespace pansurv
