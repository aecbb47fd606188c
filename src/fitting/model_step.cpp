#include "fitting/model_step.hpp"

#include "cohort/landmarks.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/case_mix.hpp"
#include "fitting/earlier_fit.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/outputs_step.hpp"
#include "fitting/refits.hpp"
#include "fitting/search.hpp"
#include "fitting/value_limits.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

Fingerprint model_fingerprint(const FitRunner& runner, const ModelSpec& spec, const SearchSpace* search) {
  Fingerprint digest = runner.fingerprint({.spec = &spec}).add(spec.replicates()).add(spec.options().refits);
  // Later steps read this from the stored keys.
  digest.add(spec.options().cross_folds);
  if (search == nullptr) return digest;
  for (const ModelSpec& trial : search->trials()) digest.add(runner.fingerprint({.spec = &trial}));
  return digest.add(search_rounds(*search));
}

bool is_stored_whole(const Workspace& workspace, const ModelSpec& spec, const Fingerprint& fingerprint) {
  const std::filesystem::path path = workspace.model_path(spec.name());
  if (!is_current(workspace.world, path, fingerprint)) return false;
  bool complete = false;
  workspace.world.on_root([&] { complete = FittedModel(path).is_complete(); });
  return workspace.world.any(complete);
}

}  // namespace

Fingerprint update_model(const Workspace& workspace, const ModelSpec& spec) {
  const Communicator& world = workspace.world;
  const double start = seconds_elapsed();
  const std::string label = "model " + spec.name();
  const SearchSpace* search = workspace.study.search_of(spec);
  update_inputs(workspace, spec);
  FitRunner runner(workspace, spec);
  const Fingerprint fingerprint = model_fingerprint(runner, spec, search);
  if (is_stored_whole(workspace, spec, fingerprint)) {
    say(world, "{}: up to date", label);
    return fingerprint;
  }
  say_why_refitted(workspace, spec);

  SearchResult searched = search != nullptr ? run_search(workspace, *search, runner) : SearchResult();
  const int replicates = workspace.plan.of(spec).inputs.replicates();
  std::vector<Fit> fits;
  for (int fold = Split::no_fold; fold < workspace.split.folds(); ++fold) {
    for (int replicate = 0; replicate < replicates; ++replicate) {
      fits.push_back(
          {.spec = search != nullptr ? searched.winners[fold] : &spec, .fold = fold, .replicate = replicate});
    }
  }
  runner.run(fits, label);

  std::vector<Fit> refits;
  refits.reserve(spec.options().refits);
  for (int refit = 0; refit < spec.options().refits; ++refit)
    refits.push_back({.spec = fits.front().spec, .refit = refit});
  if (!refits.empty()) runner.run(refits, label + ", refits");

  FittedModelWriter file(world, workspace.model_path(spec.name()), spec,
                         output_names(workspace.study, workspace.cohort.outline(), spec),
                         spec.model().traits().scale_given(workspace.study.time.scale));
  file.add_group("limits", value_limits(workspace, *fits.front().spec));
  Archive case_mix = training_case_mix(workspace, *fits.front().spec).archive();
  if (workspace.study.file.has("landmarks"))
    case_mix.put_scalar("landmarks",
                        std::ssize(LandmarkOptions::read(workspace.study.file.single("landmarks")).values()));
  file.add_group("case_mix", std::move(case_mix));
  file.add_group("search", std::move(searched.trials));
  if (!refits.empty()) file.add_group("refits", summarise_refits(world, runner, refits));
  for (const Fit& fit : fits) file.add_fit(fit, [&] { return runner.load(fit); });
  file.publish(workspace.provenance, fingerprint);
  runner.clear_other_work();
  say(world, "{}: {} fitted in {}", label, spec.type(), describe_seconds(seconds_elapsed() - start));
  return fingerprint;
}

}  // namespace pansurv
