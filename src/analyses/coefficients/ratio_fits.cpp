#include "analyses/coefficients/ratio_fits.hpp"

#include <optional>

#include "fitting/fit_runner.hpp"
#include "fitting/fitted_model.hpp"
#include "fitting/outputs_step.hpp"
#include "fitting/selection.hpp"
#include "models/model.hpp"
#include "storage/output_folder.hpp"
#include "storage/result_file.hpp"
#include "storage/result_origin.hpp"

namespace pansurv {

std::filesystem::path update_ratios(const Workspace& workspace, const ModelSpec& spec) {
  const Communicator& world = workspace.world;
  std::filesystem::path own = workspace.output() / "ratios" / (spec.name() + ".h5");
  // A model from another version of pansurv is used as it is, and so are its ratios.
  std::string as_stored;
  world.on_root([&] {
    const ResultOrigin model = ResultOrigin::of(workspace.model_path(spec.name())).value();
    if (model.is_this_build()) return;
    const std::optional<ResultOrigin> ratios = ResultOrigin::of(own);
    as_stored = ratios && ratios->same_build_as(model) ? own : workspace.model_path(spec.name());
  });
  world.broadcast(as_stored);
  if (!as_stored.empty()) return as_stored;

  // With the keys that a search chose.
  std::optional<ModelSpec> chosen;
  world.agree([&] {
    const FittedModel model(workspace.model_path(spec.name()));
    if (spec.model().traits().hazard_ratios && !model.has("tests/p"))
      chosen = workspace.study.search_of(spec) != nullptr ? model.spec() : spec;
  });
  if (!chosen || !has_valid_tests(*chosen, workspace.plan.of(*chosen).inputs)) {
    world.on_root([&] {
      for (const std::filesystem::path& path : {own, participant_values_path(own)}) remove_result(path);
    });
    return workspace.model_path(spec.name());
  }

  fit_to_everyone(workspace, spec, *chosen, own);
  return own;
}

void fit_to_everyone(const Workspace& workspace, const ModelSpec& spec, const ModelSpec& chosen,
                     const std::filesystem::path& path) {
  // Its work files are kept apart from the model's.
  const ModelSpec apart = chosen.renamed("ratios-" + spec.name().substr(0, 80));
  const Fit fit{.spec = &apart, .people = Fit::People::everyone};
  FitRunner runner(workspace, apart);
  const Fingerprint fingerprint = runner.fingerprint(fit);
  if (is_current(workspace.world, path, fingerprint)) return;
  std::vector<std::string> outcomes;
  TimeScale scale{};
  workspace.world.agree([&] {
    const FittedModel model(workspace.model_path(spec.name()));
    outcomes = model.outcomes();
    scale = model.time_scale();
  });
  update_inputs(workspace, apart);
  runner.run({fit}, "ratios of " + spec.name());
  FittedModelWriter file(workspace.world, path, apart, outcomes, scale);
  file.add_fit(fit, [&] { return runner.load(fit); });
  file.publish(workspace.provenance, fingerprint);
  workspace.keep_only(apart.name(), {});
}

}  // namespace pansurv
