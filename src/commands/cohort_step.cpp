#include "commands/cohort_step.hpp"

#include "analyses/evaluation/evaluate.hpp"
#include "analyses/prediction/predict_step.hpp"
#include "cohort/landmarks.hpp"
#include "cohort/split.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/preprocessing_step.hpp"
#include "import/importer.hpp"
#include "import/study/import_log.hpp"
#include "models/model.hpp"
#include "models/trajectory/trajectory.hpp"
#include "parallel/progress.hpp"
#include "plan/analysis.hpp"
#include "plan/study_gate.hpp"
#include "simulate/raw_export.hpp"
#include "simulate/simulation.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

enum class Origin { tables, simulation, stored };

Origin origin_of(const Study& study) {
  if (!study.options.cohort.empty()) return Origin::stored;
  if (study.file.has("participants")) return Origin::tables;
  if (study.file.has("simulate")) return Origin::simulation;
  bad_input(
      "{}: the study has no cohort; add a [participants] section, a [simulate] section or a `cohort` key",
      study.file.path().string());
}

std::vector<AnnotationRequest> annotations_of(const Study& study) {
  using enum AnnotationRequest::Use;
  std::vector<AnnotationRequest> requests = evaluation_annotations(study);
  const Section& section = study.split;
  const bool stored = study.applies_stored_models;
  std::ranges::move(stored ? stored_model_columns(study) : preprocessing_annotations(study),
                    std::back_inserter(requests));
  const auto options = read_options<SplitOptions>(section);
  if (!options.column.empty()) requests.push_back({options.column, split, section.where("column")});
  if (!options.centre.empty()) requests.push_back({options.centre, split, section.where("centre")});
  if (!options.cluster.empty()) requests.push_back({options.cluster, split, section.where("cluster")});
  const auto add_model = [&](const ModelSpec& spec) {
    for (const std::string& column : tested_columns(spec.conditions())) {
      requests.push_back({column, comparison, spec.section().where("where")});
    }
    for (const std::string& column :
         stored ? std::vector<std::string>() : tested_columns(spec.training_conditions())) {
      requests.push_back({column, comparison, spec.section().where("train_where")});
    }
    // Weights and clusters matter only to fitting.
    for (const std::string& column : stored ? spec.model().strata() : spec.model().annotations()) {
      requests.push_back({column, column == spec.model().weights_column() ? comparison : category,
                          fmt::format("{}: [{}]", spec.section().place, spec.section().title())});
    }
  };
  for (const Analysis& analysis : *study.analyses) {
    if (!stored && analysis.columns != nullptr)
      std::ranges::move(analysis.columns(study), std::back_inserter(requests));
  }
  std::ranges::for_each(study.models, add_model);
  for (const auto& search : study.searches) std::ranges::for_each(search.second.trials(), add_model);
  // That column is made after the import.
  if (study.file.has("landmarks"))
    std::erase_if(requests, [](const AnnotationRequest& request) {
      return lower_case(request.column) == landmark_column;
    });
  return requests;
}

bool has_time_varying_model(const StudyFile& study) {
  return std::ranges::any_of(study.all("model"), [](const Section& model) {
    const Setting* groups = model.find("time_varying");
    return groups != nullptr && !groups->value.empty();
  });
}

bool needs_later_features(const StudyFile& study) {
  return study.has("landmarks") || has_time_varying_model(study);
}

Importer importer_of(const Study& study) {
  // People who are only to be scored need no follow-up.
  const bool needs_outcomes = !study.applies_stored_models;
  ImportNeeds needs{study.time, annotations_of(study), needs_outcomes, needs_later_features(study.file)};
  for (const ModelSpec& spec : study.models) {
    if (follows_records(spec.model())) needs.later_features = true;
    if (study.applies_stored_models) needs.stored_models.push_back(study.model_path(spec.name()));
  }
  return {study.file, needs};
}

/// Adds the columns that the study now asks for and a stored cohort lacks. Collective.
void compare_columns(const Communicator& world, const Study& study, const std::filesystem::path& path,
                     Changes& changes) {
  const Cohort cohort(world, path);
  for (const AnnotationRequest& request : annotations_of(study)) {
    const auto is_it = [&](const Column& column) {
      return lower_case(column.name) == lower_case(request.column);
    };
    if (std::ranges::none_of(cohort.columns(), is_it))
      return changes.add("it lacks the column " + request.column);
  }
}

/// Whether the cohort at `path` serves. If one is there that does not, this says why. Collective.
bool stored_cohort_serves(const Communicator& world, const Study& study, const std::filesystem::path& path,
                          const Provenance& now, const Fingerprint& fingerprint,
                          OtherVersions other_versions) {
  if (is_current(world, path, fingerprint)) return true;
  std::optional<Changes> changes;
  world.agree([&] {
    const std::optional<ResultOrigin> origin = ResultOrigin::of(path);
    if (!origin) return;
    // A cohort of a later format must be neither misread nor replaced.
    Hdf5File::open(path).require_known_format();
    changes.emplace(study, *origin, now.input_checksums);
    // With landmarks, a code that anyone gets later is a feature too.
    if (study.file.has("participants") &&
        study.file.has("landmarks") != StudyFile(origin->study, path).has("landmarks"))
      changes->add(study.file.has("landmarks") ? "[landmarks] was added" : "[landmarks] was removed");
    if (study.file.has("participants") &&
        has_time_varying_model(study.file) != has_time_varying_model(StudyFile(origin->study, path)))
      changes->add("`time_varying` was added or removed");
  });
  if (world.any(!changes)) return false;
  if (other_versions == OtherVersions::use && !world.any(!changes->only_the_program())) {
    compare_columns(world, study, path, *changes);
    if (changes->only_the_program()) {
      say(world, "cohort: used as it is, made by {}", changes->describe_origin());
      return true;
    }
  }
  const std::string reasons = changes->reasons();
  say(world, "cohort: making it again, because {}",
      reasons.empty() ? "the study asks for other columns" : reasons);
  return false;
}

/// The fingerprint of the cohort that the importer would write. It lists the inputs in `provenance`.
/// Collective.
Fingerprint fingerprint_of_import(const Communicator& world, const Importer& importer,
                                  Provenance& provenance) {
  Fingerprint fingerprint = build_fingerprint().add(importer.settings());
  for (const std::filesystem::path& input : importer.input_files()) {
    const Fingerprint sum = input_digest(world, input);
    fingerprint.add(sum);
    provenance.input_checksums += fmt::format("{}  {}\n", sum.text(), input.string());
  }
  return fingerprint;
}

/// Whether the cohort at `path` is what the importer would write. If so, this repeats its warnings.
/// Collective.
bool is_imported_already(const Communicator& world, const Importer& importer,
                         const std::filesystem::path& path) {
  std::error_code absent;
  Provenance unused;
  if (!world.any(world.is_root() && std::filesystem::exists(path, absent)) ||
      !is_current(world, path, fingerprint_of_import(world, importer, unused)))
    return false;
  world.on_root([&] {
    for (const ImportWarning& warning : stored_warnings(Hdf5File::open(path).read_archive("import")))
      say_line(Communicator::self(), warning.line());
  });
  return true;
}

/// Each returns whether there was anything to do.
bool import_cohort(const Communicator& world, const Study& study, OtherVersions other_versions,
                   const std::filesystem::path& path) {
  const Importer importer = importer_of(study);
  Provenance provenance{study.resolved, "", world.size()};
  const Fingerprint fingerprint = fingerprint_of_import(world, importer, provenance);
  if (stored_cohort_serves(world, study, path, provenance, fingerprint, other_versions)) return false;
  importer.write(world, study.options.output, provenance, fingerprint);
  return true;
}

bool simulate_cohort(const Communicator& world, const Study& study, OtherVersions other_versions,
                     const std::filesystem::path& path) {
  const auto options = read_options<SimulationOptions>(study.file.single("simulate"));
  const Fingerprint fingerprint = build_fingerprint().add(resolved_options(options)).add(study.seed());
  const Provenance provenance{study.resolved, "", world.size()};
  const bool current = stored_cohort_serves(world, study, path, provenance, fingerprint, other_versions);
  if (!current) simulate(world, options, study.seed(), path, provenance, fingerprint);
  const std::filesystem::path raw = study.options.output / "raw";
  // The study file is written last, so it shows that the export is whole.
  if (options.raw_files && (!current || world.any(!std::filesystem::exists(raw / "study.ini"))))
    export_as_ukb(world, Cohort(world, path), study.seed(), raw);
  return !current;
}

/// Writes tables/outcomes.csv and the import's tables, and returns a line for the log.
std::string summarise_cohort(const std::filesystem::path& path, const Study& study) {
  const Hdf5File file = Hdf5File::open(path);
  file.require_known_format();
  const Archive outcomes = file.read_archive("outcomes");
  const std::vector<std::pair<std::string, std::string>> counts = {{"at_risk", "at_risk"},
                                                                   {"incident", "events"},
                                                                   {"dead", "dead"},
                                                                   {"prevalent", "prevalent"},
                                                                   {"left_out_undated", "undated"},
                                                                   {"left_out_unknown", "unknown"},
                                                                   {"left_out_excluded", "excluded"},
                                                                   {"left_out_not_covered", "not_covered"},
                                                                   {"left_out_no_follow_up", "no_follow_up"}};
  using enum ColumnType;
  std::vector<TableColumn> header{{"outcome", text}, {"description", text}, {"category", text}};
  for (const auto& column : counts) header.push_back({column.first, count});
  header.push_back({"person_years", person_years});
  Gate gate = gate_of(study);
  ResultTable& table = gate.table("outcomes", header).keep_if_empty();
  const std::vector<std::string>& names = outcomes.get<std::string>("name");
  Index events = 0;
  double followed_years = 0;
  for (std::size_t k = 0; k < names.size(); ++k) {
    TableRow row{names[k], outcomes.get<std::string>("description")[k],
                 outcomes.get<std::string>("category")[k]};
    for (const auto& column : counts) row.emplace_back(outcomes.get<Index>(column.second)[k]);
    row.emplace_back(outcomes.get<double>("person_days")[k] / days_per_year);
    table.add_row({.people = outcomes.get<Index>("at_risk")[k], .events = outcomes.get<Index>("events")[k]},
                  row);
    events += outcomes.get<Index>("events")[k];
    if (const auto people = static_cast<double>(outcomes.get<Index>("at_risk")[k]); people > 0)
      followed_years =
          std::max(followed_years, outcomes.get<double>("person_days")[k] / days_per_year / people);
  }
  add_import_tables(file.has("import") ? file.read_archive("import") : Archive(), gate);
  gate.publish();
  constexpr double shortest_likely_years = 0.2, longest_likely_years = 100;
  if (followed_years > 0 &&
      (followed_years < shortest_likely_years || followed_years > longest_likely_years)) {
    say(Communicator::self(),
        "note: people are followed for {:.3g} years on average. If they were not, set time.unit to the unit "
        "of your times",
        followed_years);
  }
  return fmt::format("{} participants, {} outcome{}, {} events", file.shape("id").at(0), names.size(),
                     names.size() == 1 ? "" : "s", events);
}

}  // namespace

std::filesystem::path update_cohort(const Communicator& world, const Study& study,
                                    OtherVersions other_versions) {
  const double start = seconds_elapsed();
  const Origin origin = origin_of(study);
  std::filesystem::path path =
      origin == Origin::stored ? study.options.cohort : study.options.output / "cohort.h5";
  const bool made = (origin == Origin::tables && import_cohort(world, study, other_versions, path)) ||
                    (origin == Origin::simulation && simulate_cohort(world, study, other_versions, path));
  std::string summary;
  world.on_root([&] { summary = summarise_cohort(path, study); });
  const std::string action = origin == Origin::tables ? "imported" : "simulated";
  say(world, "cohort: {}; {}", summary,
      made ? action + " in " + describe_seconds(seconds_elapsed() - start) : "up to date");
  return path;
}

std::filesystem::path cohort_for_checking(const Communicator& world, const Study& study,
                                          const std::filesystem::path& results) {
  const Origin origin = origin_of(study);
  std::filesystem::path path =
      origin == Origin::stored ? study.options.cohort : study.options.output / "cohort.h5";
  const Provenance provenance{study.resolved, "", world.size()};
  if (origin == Origin::tables) {
    const Importer importer = importer_of(study);
    if (is_imported_already(world, importer, results / "cohort.h5")) return results / "cohort.h5";
    importer.write(world, path.parent_path(), provenance, {});
  }
  if (origin == Origin::simulation)
    simulate(world, read_options<SimulationOptions>(study.file.single("simulate")), study.seed(), path,
             provenance, {});
  const Cohort cohort(world, path);
  for (const AnnotationRequest& request : annotations_of(study))
    cohort.outline().column_named(request.column, request.where);
  return path;
}

}  // namespace pansurv
