#include "analyses/description/description_step.hpp"

#include "analyses/description/description_tables.hpp"
#include "analyses/description/findings.hpp"
#include "analyses/evaluation/study_design.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/selection.hpp"
#include "parallel/progress.hpp"
#include "parallel/stop.hpp"
#include "storage/output_folder.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

std::vector<AnnotationRequest> columns_compared(const Study& study) {
  const Section section = study.file.single("describe");
  std::vector<AnnotationRequest> requests;
  const auto options = read_options<DescribeOptions>(section);
  for (const auto& [key, words] : {std::pair("by", options.by), std::pair("incidence", options.incidence)}) {
    for (const std::string& word : words) {
      if (word != "split" && !subset_conditions(study, word))
        requests.push_back({word, AnnotationRequest::Use::comparison, section.where(key)});
    }
  }
  for (const std::string& word : options.standardise) {
    if (word.find('*') == std::string::npos)
      requests.push_back({word, AnnotationRequest::Use::comparison, section.where("standardise")});
  }
  return requests;
}

void check_description(const Study& study, const CohortOutline& outline) {
  if (study.file.has("describe")) DescriptionPlan{study, outline};
}

Fingerprint description_fingerprint(const Workspace& workspace, const DescriptionPlan& plan) {
  Fingerprint digest = build_fingerprint().add(resolved_options(plan.options)).add(plan.models);
  digest.add(workspace.cohort.file().attribute("fingerprint")).add(workspace.split.fingerprint());
  digest.add(sampling_weights_column(workspace.study))
      .add(workspace.study.evaluate.death)
      .add(has_clusters(workspace.study));
  if (!plan.confounders.empty()) {
    const Study& study = workspace.study;
    digest.add(study.evaluate.horizons).add(study.evaluate.min_events).add(study.time.ties);
  }
  for (const Section& subset : workspace.study.file.all("subset"))
    digest.add(subset.name).add(read_options<SubsetOptions>(subset).where);
  for (const std::string& model : plan.models)
    digest.add(Hdf5File::open(workspace.predictions_path(model)).attribute("fingerprint"));
  return digest;
}

void write_description(const Workspace& workspace, const DescriptionPlan& plan,
                       const std::filesystem::path& path, const Fingerprint& fingerprint) {
  Archive found;
  const auto add = [&](bool wanted, const char* group,
                       Archive (*find)(const Workspace&, const DescriptionPlan&)) {
    if (stop_requested(workspace.world)) stop_at_checkpoint();
    if (wanted) found.insert(group, find(workspace, plan));
  };
  add(!plan.baseline.empty(), "baseline", baseline_characteristics);
  add(!plan.completeness.empty(), "", completeness_of);
  add(!plan.options.incidence.empty(), "", incidence_by_exposure);
  add(!plan.confounders.empty(), "standardised_risks", standardised_risks);
  add(!plan.models.empty(), "", score_descriptions);
  ResultFile file(workspace.world, path, Audience::study_team);
  file.write(found);
  file.publish(workspace.provenance, fingerprint);
}

void update_description(const Workspace& workspace) {
  const Communicator& world = workspace.world;
  const std::filesystem::path path = workspace.output() / "description.h5";
  if (!workspace.study.file.has("describe")) {
    return world.on_root([&] {
      write_description_tables(workspace, {});
      remove_result(path);
    });
  }
  const double start = seconds_elapsed();
  std::optional<DescriptionPlan> plan;
  Fingerprint fingerprint;
  world.agree([&] {
    DescriptionPlan& made = plan.emplace(workspace.study, workspace.cohort.outline());
    if (!made.models.empty() && workspace.split.test().empty()) {
      say(world, "description: no scores are described, since the study has no test participants");
      made.models.clear();
    }
    fingerprint = description_fingerprint(workspace, made);
  });
  const bool current = is_current(world, path, fingerprint);
  if (!current) write_description(workspace, plan.value(), path, fingerprint);
  world.on_root([&] { write_description_tables(workspace, Hdf5File::open(path).read_archive("")); });
  say(world, "description: {}",
      current ? "up to date" : "done in " + describe_seconds(seconds_elapsed() - start));
}

}  // namespace

Analysis description_analysis() {
  return {.section = section_kind<DescribeOptions>(
              "describe", "Tables that describe the cohort and the held-out scores."),
          .columns = columns_compared,
          .check = check_description,
          .run = update_description};
}

}  // namespace pansurv
