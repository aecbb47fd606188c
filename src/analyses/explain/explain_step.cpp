#include "analyses/explain/explain_step.hpp"

#include "analyses/explain/details.hpp"
#include "analyses/explain/explanation_tables.hpp"
#include "analyses/explain/importance.hpp"
#include "analyses/explain/latent_space.hpp"
#include "analyses/explain/multimorbidity.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/fitted_model.hpp"
#include "parallel/progress.hpp"
#include "plan/model_inputs.hpp"
#include "storage/output_folder.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

ExplainOptions explain_options(const Study& study) {
  return read_options<ExplainOptions>(study.file.single("explain"));
}

std::vector<const ModelSpec*> models_to_explain(const Study& study) {
  if (!study.file.has("explain")) return {};
  const std::string where = study.file.single("explain").where("models");
  if (study.models.empty()) bad_input("{}: the study has no model; add a [model.NAME] section", where);
  std::vector<std::string> names;
  for (const ModelSpec& spec : study.models) names.push_back(spec.name());
  std::vector<const ModelSpec*> models;
  for (const Index m : names_matching(explain_options(study).models, names, where, "model"))
    models.push_back(&study.models[m]);
  return models;
}

std::vector<AnnotationRequest> explain_columns(const Study& study) {
  std::vector<AnnotationRequest> requests;
  for (const std::string& column : explain_options(study).covariates)
    requests.push_back(
        {column, AnnotationRequest::Use::comparison, study.file.single("explain").where("covariates")});
  return requests;
}

void check_explain(const Study& study, const CohortOutline& outline) {
  const Section section = study.file.single("explain");
  const ExplainOptions options = explain_options(study);
  std::vector<std::string> outputs;
  for (const ModelSpec* spec : models_to_explain(study))
    std::ranges::move(output_names(study, outline, *spec), std::back_inserter(outputs));
  if (outputs.empty()) return;
  names_matching(options.outcomes, outputs, section.where("outcomes"), "outcome");
  if (!options.beeswarms.empty())
    names_matching(options.beeswarms, outputs, section.where("beeswarms"), "outcome");
  if (!options.personal.empty())
    names_matching(options.personal, outputs, section.where("personal"), "outcome");
  for (const std::string& column : options.covariates)
    outline.column_named(column, section.where("covariates"));
}

std::filesystem::path personal_path(const Workspace& workspace, const std::string& model) {
  return workspace.output() / "explanations" / "personal" / (model + ".h5");
}

std::string work_owner_of(const std::string& model) { return model + ".explain"; }

/// Of all that a model's attributions depend on.
Fingerprint attribution_fingerprint(const ExplainedModel& model, const std::string& of_model) {
  const Workspace& workspace = model.workspace;
  Fingerprint digest =
      build_fingerprint().add(of_model).add(workspace.cohort.file().attribute("fingerprint"));
  digest.add(workspace.study.seed()).add(workspace.split.fingerprint()).add(model.options.steps);
  digest.add(model.options.references.has_value());
  return digest.add(model.people).add(model.description().fingerprint());
}

Archive explanation_of(ExplainedModel& model, const Fingerprint& attributions) {
  Archive result = measure_importance(model, work_owner_of(model.spec.name()), attributions);
  result.insert("", model.description());
  result.insert("beeswarm", summarise_beeswarms(model, result));
  if (!model.is_autoencoder()) {
    result.insert("multimorbidity", describe_multimorbidity(model, result));
    return result;
  }
  std::unique_ptr<LatentSpace> space;
  model.workspace.world.agree(
      [&] { space = std::make_unique<LatentSpace>(model.workspace, model.spec.name()); });
  result.insert("decoder", attribute_decoder(model, *space));
  result.insert("neighbours", predict_from_neighbours(model, *space));
  result.insert("imputation", measure_imputation(model, *space));
  return result;
}

/// Returns whether the model has an explanation.
bool update_explanation(const Workspace& workspace, const ModelSpec& spec, const ExplainOptions& options) {
  const Communicator& world = workspace.world;
  const double start = seconds_elapsed();
  ExplainedModel model(workspace, spec, options);
  if (model.outputs.empty()) {
    say(world, "  note: model {} has none of explain.outcomes, and is not explained", spec.name());
    return false;
  }
  std::string of_model;
  Fingerprint attributions;
  world.agree([&] {
    of_model = FittedModel(workspace.model_path(spec.name())).fingerprint();
    attributions = attribution_fingerprint(model, of_model);
  });
  Fingerprint whole = Fingerprint(attributions).add(options.top).add(options.beeswarms);
  if (model.is_autoencoder()) whole.add(options.covariates).add(options.neighbours).add(options.hidden_share);
  const std::filesystem::path path = explanation_path(workspace, spec.name());
  bool current = is_current(world, path, whole);
  if (!current) {
    Archive result = explanation_of(model, attributions);
    result.put_scalar("model_fingerprint", of_model);
    ResultFile file(world, path, Audience::study_team);
    file.write(result);
    file.publish(workspace.provenance, whole);
  }
  workspace.keep_only(work_owner_of(spec.name()), {});

  const std::vector<Index> personal = names_fitting(options.personal, model.output_names);
  const std::filesystem::path of_people = personal_path(workspace, spec.name());
  if (personal.empty()) {
    world.on_root([&] { remove_result(of_people); });
  } else if (!is_current(world, of_people, attributions.add(personal))) {
    write_personal(model, personal, of_people, attributions);
    current = false;
  }
  const Archive who = model.description();
  say(world, "explanation of {}: {}; {} of {} {} participants", spec.name(),
      current ? "up to date" : "done in " + describe_seconds(seconds_elapsed() - start), model.people.size(),
      who.scalar<Index>("eligible"), who.scalar<std::string>("people_kind"));
  return true;
}

/// An explanation that is no longer asked for stays, unless its model has been refitted.
void remove_if_outdated(const Workspace& workspace, const std::string& model) {
  const std::filesystem::path path = explanation_path(workspace, model);
  if (!std::filesystem::exists(path) || Hdf5File::open(path).read<std::string>("model_fingerprint").at(0) ==
                                            FittedModel(workspace.model_path(model)).fingerprint())
    return;
  remove_result(personal_path(workspace, model));
  remove_result(path);
}

void run_explanations(const Workspace& workspace) {
  const ExplainOptions options = explain_options(workspace.study);
  std::vector<std::string> explained;
  for (const ModelSpec* spec : models_to_explain(workspace.study)) {
    if (update_explanation(workspace, *spec, options)) explained.push_back(spec->name());
  }
  workspace.world.on_root([&] {
    for (const ModelSpec& spec : workspace.study.models) remove_if_outdated(workspace, spec.name());
    write_explanation_tables(workspace, explained, options.top);
  });
}

}  // namespace

Analysis explain_analysis() {
  return {section_kind<ExplainOptions>(
              "explain", "Attributions of the models' scores to their features, and multimorbidity."),
          true, explain_columns, check_explain, run_explanations};
}

}  // namespace pansurv
