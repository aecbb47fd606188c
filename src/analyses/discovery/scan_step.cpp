#include "analyses/discovery/scan_step.hpp"

#include "analyses/discovery/exposure_associations.hpp"
#include "analyses/discovery/scan_jobs.hpp"
#include "analyses/discovery/scan_tables.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/earlier_fit.hpp"
#include "fitting/fit_runner.hpp"
#include "fitting/outputs_step.hpp"
#include "fitting/rehearsal.hpp"
#include "parallel/progress.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

std::vector<AnnotationRequest> scan_columns(const Study& study) {
  using enum AnnotationRequest::Use;
  std::vector<AnnotationRequest> requests;
  for (const Section& section : study.file.all("scan")) {
    const ScanSpec spec(study, section);
    for (const std::string& word : spec.options.adjust) {
      if (word.find('*') == std::string::npos)
        requests.push_back({word, comparison, section.where("adjust")});
    }
    for (const auto& [column, key] : spec.options.groupings())
      requests.push_back({column, category, section.where(key)});
    if (!spec.options.time_varying.offset.empty())
      requests.push_back({spec.options.time_varying.offset, comparison, section.where("offset")});
    if (!spec.options.weights.empty() && !spec.has_weights_of_study)
      requests.push_back({spec.options.weights, comparison, section.where("weights")});
    for (const std::string& column : tested_columns(spec.as_model.conditions()))
      requests.push_back({column, comparison, section.where("where")});
  }
  return requests;
}

void check_scans(const Study& study, const CohortOutline& outline) {
  for (const Section& section : study.file.all("scan")) ScanSpec(study, section).check(study, outline);
}

Fingerprint scan_fingerprint(const Workspace& workspace, const ScanSpec& spec) {
  Fingerprint digest = FitRunner(workspace, spec.as_model).fingerprint({.spec = &spec.as_model});
  digest.add(resolved_options(spec.options));
  if (spec.options.gain) digest.add(workspace.study.seed()).add(workspace.study.evaluate.bootstrap);
  const CohortOutline& outline = workspace.cohort.outline();
  std::vector<Index> columns = spec.adjustments_in(outline);
  for (const auto& [column, key] : spec.options.groupings())
    columns.push_back(outline.column_named(column, spec.section().where(key)));
  if (const std::optional<Index> offset = spec.offset_in(outline)) columns.push_back(*offset);
  for (const Index j : columns) {
    const Column& column = workspace.cohort.columns()[j];
    digest.add(column.name).add(column.levels).add(column.checksum);
  }
  return digest;
}

/// A category's levels share one test. Returns how many tests are significant, and how many there are.
std::pair<Index, Index> correct_tests(const ScanInputs& inputs, const std::string& group, ScanGrids& grids) {
  const Matrix<double>& grid = grids[group + "/p"];
  std::vector<double> p;
  std::vector<Index> outcomes;
  for (Index j = 0; j < inputs.features(); ++j) {
    for (Index k = 0; k < grid.cols(); ++k) {
      p.push_back(grid(inputs.terms_of(j).begin, k));
      outcomes.push_back(k);
    }
  }
  const std::vector<double> q = corrected_in_families(inputs.options(), p, outcomes);
  Matrix<double>& corrected_grid = grids[group + "/q"];
  for (Index j = 0; j < inputs.features(); ++j) {
    for (Index term = inputs.terms_of(j).begin; term < inputs.terms_of(j).end; ++term)
      corrected_grid.row(term) = as_array(&q[j * grid.cols()], grid.cols());
  }
  const auto all = as_array(q.data(), std::ssize(q));
  return {(all <= inputs.options().level).count(), all.isFinite().count()};
}

template <class T>
void convert_grid(Archive& archive, const std::string& name) {
  if (archive.has(name)) archive.put_matrix(name, Matrix<T>(archive.matrix<Matrix<double>>(name).cast<T>()));
}

Archive stored_scan(const ScanInputs& inputs, ScanGrids& grids) {
  Archive by_term;
  for (const char* name : {"deviation", "fewest_people", "step"}) {
    const auto first = grids[name].col(0);
    by_term.put(name, std::vector<double>(first.begin(), first.end()));
  }
  Archive stored = grids.take_archive();
  for (const auto& [name, dataset] : by_term.datasets()) stored.put(name, dataset);
  for (const char* name : {"people", "events"}) convert_grid<Index>(stored, name);
  for (const char* name : {"crude/state", "adjusted/state"}) convert_grid<std::uint8_t>(stored, name);
  stored.insert("variants", describe_variants(inputs.variants()));

  std::vector<std::string> terms;
  std::vector<std::string> columns;
  for (Index j = 0; j < inputs.features(); ++j) {
    const Column& column = inputs.feature(j);
    const Index count = inputs.terms_of(j).size();
    for (Index t = 1; t <= count; ++t) {
      columns.push_back(column.name);
      terms.push_back(count + 1 == std::ssize(column.levels) ? column.name + "=" + column.levels[t]
                                                             : column.name);
    }
  }
  std::vector<std::string> outcomes;
  for (const Index k : inputs.outcomes()) outcomes.push_back(inputs.workspace().cohort.outcomes()[k].name);
  stored.put("features", terms);
  stored.put("column", columns);
  stored.put("outcomes", outcomes);
  stored.put_scalar("level", inputs.options().level);
  stored.put_scalar("correction", correction_names.at(static_cast<std::size_t>(inputs.options().correction)));
  stored.put_scalar("participants", inputs.people_kind());
  return stored;
}

/// Episodes take a pass over everyone for each pair.
void refuse_too_many_episodes(const ScanInputs& inputs) {
  constexpr double most_people_times_pairs = 5e10;
  const Index pairs = inputs.features() * std::ssize(inputs.outcomes());
  if (!inputs.variation() || scans_only_exposures(inputs) ||
      static_cast<double>(pairs) * static_cast<double>(inputs.people().size()) <= most_people_times_pairs)
    return;
  bad_input(
      "{}: {} time-varying pairs of a feature and an outcome among {} people are too many, unless all the "
      "features are "
      "diagnoses, `adjust` is fixed, and there are no weights or clusters; list fewer `features` or "
      "`outcomes`",
      inputs.spec().section().where("features"), pairs, inputs.people().size());
}

void update_scan(const Workspace& workspace, const ScanSpec& spec) {
  constexpr Index most_interacting = 1000;
  const Communicator& world = workspace.world;
  const ScanOptions& options = spec.options;
  const double start = seconds_elapsed();
  const Fingerprint fingerprint = scan_fingerprint(workspace, spec);
  if (is_current(world, scan_path(workspace, spec.name()), fingerprint))
    return say(world, "scan {}: up to date", spec.name());
  say_why_redone(workspace, spec.section(), scan_path(workspace, spec.name()));

  update_inputs(workspace, spec.as_model);
  const ScanInputs inputs(workspace, spec);
  refuse_too_many_episodes(inputs);
  const bool pairs = options.interactions != ScanOptions::Interactions::none;
  if (pairs && inputs.features() > most_interacting) {
    bad_input("{}: the scan has {} features, and pairs are tested among up to {}; select some first",
              spec.section().where("interactions"), inputs.features(), most_interacting);
  }
  ScanGrids grids({0, world.is_root() ? inputs.terms() : 0}, {0, std::ssize(inputs.outcomes())});
  scan_associations(inputs, fingerprint, grids);
  const std::string kind = options.adjust.empty() ? "crude" : "adjusted";
  std::pair<Index, Index> significant;
  world.on_root([&] {
    significant = correct_tests(inputs, kind, grids);
    if (!options.adjust.empty()) correct_tests(inputs, "crude", grids);
    if (options.nonlinear) correct_tests(inputs, "nonlinear", grids);
  });
  if (options.gain) scan_gains(inputs, fingerprint, grids);
  Archive stored;
  if (pairs) stored.insert("interactions", scan_interactions(inputs, fingerprint, grids[kind + "/q"]));
  world.on_root([&] { stored.insert("", stored_scan(inputs, grids)); });

  ResultFile file(world, scan_path(workspace, spec.name()), Audience::study_team);
  file.write(stored);
  file.publish(workspace.provenance, fingerprint);
  workspace.keep_only(work_owner_of(spec), {});
  say(world, "scan {}: {} of {} {} tests are significant among {} participants{}; done in {}", spec.name(),
      significant.first, significant.second, kind, inputs.people_kind(),
      spec.has_weights_of_study ? fmt::format(", weighted by '{}'", spec.options.weights) : "",
      describe_seconds(seconds_elapsed() - start));
}

void rehearse_scans(const Workspace& workspace) {
  for (const Section& section : workspace.study.file.all("scan")) {
    const ScanSpec spec(workspace.study, section);
    const ModelInputs& inputs = workspace.plan.of(spec.as_model).inputs;
    const auto is_transformed = [&](const Column& column) { return inputs.transforms(column.group); };
    if (inputs.earlier_models().empty() && std::ranges::none_of(inputs.features(), is_transformed)) {
      refuse_too_many_episodes(ScanInputs(workspace, spec));
    } else {
      rehearse_fits(workspace, spec.as_model);
    }
  }
}

void update_scans(const Workspace& workspace) {
  for (const Section& section : workspace.study.file.all("scan"))
    update_scan(workspace, ScanSpec(workspace.study, section));
  workspace.world.on_root([&] { write_scan_tables(workspace); });
}

}  // namespace

Analysis scan_analysis() {
  return {.section = section_kind<ScanOptions>("scan.NAME",
                                               "A [scan](methods/discovery.md#association-scans), which fits "
                                               "a Cox model for each feature and outcome."),
          .explains = true,
          .columns = scan_columns,
          .check = check_scans,
          .run = update_scans,
          .rehearse = rehearse_scans};
}

}  // namespace pansurv
