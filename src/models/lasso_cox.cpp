#include "models/lasso_cox.hpp"

#include "models/lasso_paths.hpp"

namespace pansurv {

Archive LassoCoxModel::fit(const FitJob& job) const {
  FitNotes notes;
  return LassoPaths(job, *this, options_, LabelRule(std::nullopt), 0, cox_losses(job, *this), notes).archive;
}

}  // namespace pansurv
