#include "fitting/fit_runner.hpp"
#include "models/trees/tree_models.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "features/moving_terms.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/job_store.hpp"
#include "fitting/prepared_fit.hpp"
#include "fitting/time_varying.hpp"
#include "models/linear/hopeless_fits.hpp"
#include "models/model.hpp"
#include "models/trajectory/trajectory.hpp"
#include "parallel/progress.hpp"
#include "parallel/scheduler.hpp"

namespace pansurv {
namespace {

/// About how many terms a model has, before any fit has seen its people.
struct TermCounts {
  /// The rarity of sparse columns is judged from the cohort's first rows. Not collective.
  TermCounts(const Cohort& cohort, const ModelInputs& inputs) {
    for (const Column& column : inputs.features()) {
      const auto levels = static_cast<double>(column.levels.size());
      all += std::max(1.0, levels - 1);
      if (levels <= TermLayout::one_in) continue;
      sparse += levels - TermLayout::one_in;
      cells += 1;
    }
    std::vector<Index> stored_sparsely = inputs.columns();
    std::erase_if(stored_sparsely, [&](Index column) { return !cohort.is_sparse(column); });
    const Rows rows = places_in({0, std::min<Index>(cohort.people(), 1024)});
    std::vector<Index> carriers(stored_sparsely.size());
    for (const auto& cell : cohort.read_nonzeros(rows, stored_sparsely).cells) ++carriers[cell.place];
    for (const Index count : carriers) {
      if (TermLayout::one_in * count > std::ssize(rows)) continue;
      sparse += 1;
      cells += static_cast<double>(count) / static_cast<double>(rows.size());
    }
  }

  double bytes_per_person(const ModelTraits& traits) const {
    if (!traits.holds_sparse_terms || sparse < TermLayout::fewest_sparse) return all * traits.bytes_per_term;
    return (all - sparse) * traits.bytes_per_term + cells * (sizeof(int) + sizeof(float));
  }

  double all = 0;
  double sparse = 0;
  double cells = 0;  ///< the unusual values that a person has of the sparse terms
};

/// The outcomes of a model that an unpenalised regression on so many terms would not skip. Collective.
Index outcomes_with_hope(const Workspace& workspace, const ModelPlan& model, Index terms) {
  if (!is_hopeless(terms, 0)) return std::ssize(model.outcomes);
  FollowUp follow_up;
  workspace.world.agree([&] {
    const Rows rows = places_in(workspace.world.share(workspace.cohort.people()));
    follow_up = workspace.cohort.follow_up(rows, model.outcomes);
  });
  return std::ranges::count_if(count_outcomes(workspace.world, follow_up), [&](const OutcomeCounts& counts) {
    return !is_hopeless(terms, counts.events);
  });
}

/// What each rank of a regression holds besides its people's terms and follow-up: a panel of scores, the
/// solver's and the file's copies of the coefficients, and the Hessians of `with_hessians` outcomes.
double working_bytes_of_regression(const ModelPlan& model, double people, double terms, Index with_hessians) {
  const auto in_job = static_cast<double>(model.parts.empty() ? 0 : model.parts.front().size());
  const double panel = std::min(180e6, people * 8 * std::max(16.0, in_job));
  const double coefficients = terms * (60 * in_job + 40 * static_cast<double>(model.outcomes.size()));
  if (with_hessians == 0) return panel + coefficients;
  constexpr double most_cells_at_once = 0x1p25;
  const double cells = terms * terms;
  return panel + coefficients + 40 * cells +
         24 * std::max(cells, std::min(most_cells_at_once, cells * static_cast<double>(with_hessians)));
}

}  // namespace

JobLayout::JobLayout(const Workspace& workspace, const ModelPlan& model, Index fits)
    : jobs(fits * std::ssize(model.parts)) {
  const Communicator& world = workspace.world;
  const Study& study = workspace.study;
  std::optional<TermCounts> terms;
  world.agree([&] { terms.emplace(workspace.cohort, model.inputs); });
  const ModelTraits traits = model.spec.model().traits();
  const bool has_all_terms = !traits.chooses_terms && !model.inputs.own_terms();
  const bool forms_hessians = traits.unpenalised && has_all_terms;
  const Index with_hessians =
      forms_hessians ? outcomes_with_hope(workspace, model, std::lround(terms.value().all)) : 0;
  const double of_terms = forms_hessians && with_hessians == 0 ? 0 : terms.value().bytes_per_person(traits);
  // Follow-up takes about 64 bytes for each record, and about 2% of the cells have one.
  const double per_person = of_terms + 1.3 * static_cast<double>(model.outcomes.size()) + 250;
  const double bytes = per_person * static_cast<double>(workspace.cohort.people());
  const bool whole = traits.whole_on_each_rank;
  // Every group that takes a part of a fit prepares that fit's data anew, which pays only over several parts.
  const Index shareable =
      whole || study.parallel.groups ? jobs : fits * divide_up(std::ssize(model.parts), 4);
  groups = choose_groups(world, study.parallel.groups.value_or(0), shareable, whole ? 0 : bytes);
  const double share = whole ? 1 : static_cast<double>(groups) / world.size();
  constexpr double libraries = 70e6;
  // Trees work on small histograms, and on one outcome at a time.
  const double usual_working_bytes =
      dynamic_cast<const TreeModel*>(&model.spec.model()) != nullptr ? 45e6 : 180e6;
  const double people = share * static_cast<double>(workspace.cohort.people());
  bytes_per_rank = share * bytes + libraries +
                   (traits.hazard_ratios && has_all_terms
                        ? working_bytes_of_regression(model, people, terms.value().all, with_hessians)
                        : usual_working_bytes);
}

FitRunner::FitRunner(const Workspace& workspace, const ModelSpec& spec)
    : workspace_(&workspace), model_(&workspace.plan.of(spec)), common_(build_fingerprint()) {
  const Cohort& cohort = workspace.cohort;
  common_.add(cohort.id_checksum()).add(cohort.demography_checksum()).add(workspace.split.fingerprint());
  workspace.world.agree([&] {
    if (follows_records(spec.model()))
      common_.add(records_fingerprint(RecordFiles(cohort, workspace.study.options.cohort).baseline,
                                      model_->inputs.features()));
    if (const auto variation = variation_of(workspace, spec)) common_.add(fingerprint_of(*variation));
    for (const ModelSpec* earlier : model_->inputs.earlier_models()) {
      common_.add(earlier->name()).add(earlier->options().cross_folds);
      common_.add(FittedModel(workspace.model_path(earlier->name())).fingerprint());
    }
  });
}

Fingerprint FitRunner::fingerprint(const Fit& fit) const {
  return Fingerprint(common_)
      .add(workspace_->plan.of(*fit.spec).fingerprint)
      .add(fit.people_fingerprint())
      .add(fit.replicate)
      .add(fit.refit)
      .add(fit.is_trial);
}

std::vector<Fingerprint> FitRunner::jobs_of(const Fit& fit) const {
  const Fingerprint digest = fingerprint(fit).add(fit.budget);
  std::vector<Fingerprint> jobs;
  jobs.reserve(model_->parts.size());
  for (const Range part : model_->parts) jobs.push_back(Fingerprint(digest).add(part.begin));
  return jobs;
}

std::vector<std::filesystem::path> FitRunner::paths(const Fit& fit) const {
  std::vector<std::filesystem::path> files;
  for (const Fingerprint& job : jobs_of(fit))
    files.push_back(workspace_->work_path(model_->spec.name(), job));
  return files;
}

void FitRunner::share_transforms(const std::vector<Fit>& fits, const std::vector<Index>& unfinished) const {
  std::set<std::uint64_t> done;
  for (const Index job : unfinished) {
    const Fit& fit = fits[job / std::ssize(model_->parts)];
    const bool holds_out = fit.is_trial || fit.spec->model().traits().stops_early;
    const Fingerprint data = fit.people_fingerprint().add(resolved_options(fit.spec->data())).add(holds_out);
    if (!done.insert(data.value()).second) continue;
    const ModelInputs& inputs = workspace_->plan.of(*fit.spec).inputs;
    if (std::ranges::any_of(inputs.features(),
                            [&](const Column& column) { return inputs.transforms(column.group); }))
      PreparedFit(workspace_->world, *workspace_, fit, model_->outcomes).preprocess();
  }
}

void FitRunner::run(const std::vector<Fit>& fits, const std::string& label, bool announces) {
  const Workspace& workspace = *workspace_;
  const Communicator& world = workspace.world;
  const Index parts = std::ssize(model_->parts);
  std::vector<Fingerprint> jobs;
  for (const Fit& fit : fits) std::ranges::move(jobs_of(fit), std::back_inserter(jobs));
  const JobStore store(workspace, model_->spec.name(), jobs);
  seen_.insert(seen_.end(), store.paths().begin(), store.paths().end());
  if (store.unfinished().empty()) return;

  const JobLayout layout(workspace, *model_, std::ssize(fits));
  if (announces && layout.jobs > 1) {
    say(world, "{}: {} of {} jobs to do, in {} group(s) of {} rank(s)", label, store.unfinished().size(),
        layout.jobs, layout.groups, world.size() / layout.groups);
  }
  share_transforms(fits, store.unfinished());
  // The budget is no part of a checkpoint's key, so that a trial's next round goes on from its last.
  const auto checkpoint_key = [&](Index job) { return fingerprint(fits[job / parts]).add(job % parts); };
  std::optional<PreparedFit> prepared;
  store.run(layout.groups, label, [&](const Communicator& group, Index job) {
    const Fit& fit = fits[job / parts];
    if (!prepared || &prepared->fit() != &fit) prepared.emplace(group, workspace, fit, model_->outcomes);
    Checkpoint checkpoint = store.checkpoint(group, checkpoint_key(job));
    return prepared->run(model_->parts[job % parts], checkpoint);
  });
  world.on_root([&] {
    for (const Index job : store.unfinished()) {
      if (fits[job / parts].budget == 1) store.remove_checkpoint(checkpoint_key(job));
    }
  });
}

FitResult FitRunner::load(const Fit& fit) const {
  std::vector<Archive> jobs;
  for (const std::filesystem::path& file : paths(fit)) jobs.push_back(JobStore::load(file));
  return FitResult::of_jobs(std::move(jobs));
}

}  // namespace pansurv
