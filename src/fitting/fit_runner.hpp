#pragma once

#include "fitting/fit.hpp"
#include "fitting/fit_result.hpp"
#include "fitting/workspace.hpp"

namespace pansurv {

/// How a list of fits of one model is spread over the ranks. `check` prints it, and `run` follows it.
struct JobLayout {
  /// Collective.
  JobLayout(const Workspace& workspace, const ModelPlan& model, Index fits);

  Index jobs;
  int groups;
  double bytes_per_rank;
};

/// Runs and finds the jobs of one model's fits.
class FitRunner {
 public:
  /// The models that feed this one must be fitted. Collective.
  FitRunner(const Workspace& workspace, const ModelSpec& spec);

  /// Of all that the fit depends on.
  Fingerprint fingerprint(const Fit& fit) const;
  /// Does whichever of the fits' jobs are not finished. Collective.
  void run(const std::vector<Fit>& fits, const std::string& label, bool announces = true);
  /// A finished fit's jobs, joined. Not collective.
  FitResult load(const Fit& fit) const;
  /// The same for a trial.
  TrialVerdict verdict(const Fit& trial) const { return TrialVerdict(load(trial).datasets()); }
  /// The files of a fit's jobs.
  std::vector<std::filesystem::path> paths(const Fit& fit) const;
  /// Removes the model's work files but those of the fits that run() has seen. Collective.
  void clear_other_work() const { workspace_->keep_only(model_->spec.name(), seen_); }

 private:
  std::vector<Fingerprint> jobs_of(const Fit& fit) const;
  /// Fits the groups' transforms on all ranks, before groups of ranks ask for the same ones side by side.
  void share_transforms(const std::vector<Fit>& fits, const std::vector<Index>& unfinished) const;

  const Workspace* workspace_;
  const ModelPlan* model_;
  Fingerprint common_;
  std::vector<std::filesystem::path> seen_;
};

}  // namespace pansurv
