#include "analyses/evaluation/study_design.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "fitting/stratum_labels.hpp"
#include "metrics/resamples.hpp"
#include "models/model.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

std::vector<std::string> censoring_columns(const Study& study) {
  std::vector<std::string> given = evaluate_section(study).censoring_by;
  if (given == std::vector<std::string>{"none"}) return {};
  if (given != std::vector<std::string>{"auto"}) return given;
  std::vector<std::string> columns;
  const Section participants = study.file.single("participants");
  if (const Setting* provider = participants.find("provider")) {
    const std::string name = joined(split_words(provider->value), " ");
    if (!name.empty()) columns.push_back(name);
  }
  const std::string centre = read_options<SplitOptions>(study.split).centre;
  if (!centre.empty()) columns.push_back(centre);
  return columns;
}

}  // namespace

std::string sampling_weights_column(const Study& study) {
  const std::string given = evaluate_section(study).weights;
  if (given != "auto") return given == "none" ? "" : given;
  // A stored model's weights are those of another cohort.
  if (study.applies_stored_models) return "";
  for (const ModelSpec& spec : study.models) {
    if (!spec.model().weights_column().empty()) return spec.model().weights_column();
  }
  return "";
}

std::vector<AnnotationRequest> design_annotations(const Study& study) {
  using enum AnnotationRequest::Use;
  const Section section = study.file.single("evaluate");
  std::vector<AnnotationRequest> requests;
  if (const std::string weights = evaluate_section(study).weights; weights != "auto" && weights != "none")
    requests.push_back({weights, comparison, section.where("weights")});
  const std::string centre = read_options<SplitOptions>(study.split).centre;
  for (const std::string& column : censoring_columns(study)) {
    if (column != centre) requests.push_back({column, comparison, section.where("censoring_by")});
  }
  return requests;
}

std::vector<double> sampling_weights_of(const Workspace& workspace, std::span<const Index> rows) {
  const std::string name = sampling_weights_column(workspace.study);
  if (name.empty() || rows.empty()) return {};
  const std::string where = workspace.study.file.single("evaluate").where("weights");
  const Index column = workspace.cohort.outline().column_named(name, where);
  if (workspace.cohort.columns()[column].categorical)
    bad_input("{}: column '{}' holds text, and weights must be numbers", where, name);
  std::vector<double> weights(rows.size());
  workspace.cohort.read_columns(rows, {&column, 1}, weights.data());
  for (double& weight : weights) {
    if (weight < 0) bad_input("{}: column '{}' holds the negative weight {}", where, name, weight);
    if (std::isnan(weight)) weight = 0;
  }
  const auto [least, greatest] = std::ranges::minmax(weights);
  if (greatest == 0)
    bad_input("{}: no held-out participant has a weight in column '{}'; name another, or `none`", where,
              name);
  return least == greatest ? std::vector<double>() : exact_weights(std::move(weights));
}

std::vector<int> censoring_groups_of(const Workspace& workspace, std::span<const Index> rows) {
  if (workspace.study.evaluate.horizons.empty() || rows.empty()) return {};
  std::vector<int> groups =
      stratum_numbers(Communicator::self(), workspace.cohort, rows, censoring_columns(workspace.study));
  if (!groups.empty() && std::ranges::max(groups) == 0) groups.clear();
  return groups;
}

void describe_design(const Workspace& workspace, std::span<const double> weights,
                     std::span<const int> censoring_groups) {
  if (!weights.empty()) {
    const Index without = std::ranges::count(weights, 0.0);
    say(workspace.world, "evaluation: uses the sampling weights in column '{}'{}",
        sampling_weights_column(workspace.study),
        without > 0 ? fmt::format("; {} participants with no weight are left out", without) : "");
  }
  if (!censoring_groups.empty()) {
    say(workspace.world, "evaluation: estimates censoring within each value of {}",
        joined(censoring_columns(workspace.study), " and "));
  }
}

}  // namespace pansurv
