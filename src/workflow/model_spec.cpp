#include "workflow/model_spec.hpp"

#include "core/text.hpp"
#include "models/model.hpp"
#include "models/registry.hpp"

namespace pansurv {
namespace {

/// The positions of the names that fit any pattern. Each pattern must fit one; an empty name fits none.
std::vector<Index> matching(const std::vector<std::string>& patterns, const std::vector<std::string>& names,
                            const std::string& where, std::string_view what) {
  if (patterns.empty()) bad_input("{}: name at least one {}", where, what);
  std::vector<bool> chosen(names.size());
  for (const std::string& pattern : patterns) {
    // An exact name means only itself, even if others differ from it just in letter case.
    const bool exact = std::ranges::count(names, pattern) > 0;
    bool any = false;
    for (std::size_t j = 0; j < names.size(); ++j) {
      if (!names[j].empty() && (exact ? names[j] == pattern : matches_pattern(pattern, names[j])))
        any = chosen[j] = true;
    }
    if (!any)
      bad_input("{}: no {} is called '{}'; {}", where, what, pattern, suggest_nearest(pattern, names));
  }
  std::vector<Index> positions;
  for (Index j = 0; j < std::ssize(names); ++j) {
    if (chosen[j]) positions.push_back(j);
  }
  return positions;
}

}  // namespace

void ModelOptions::declare(Keys& keys) {
  keys.add("type", type, "The kind of model: see the list in the parameter reference.").required();
  keys.add("features", features, "The feature groups to use.");
  keys.add("outcomes", outcomes, "The outcomes to model.");
  keys.add("where", where,
           "Comparisons, such as `age>=50`, that limit the people whom it learns from and scores.");
  keys.choice(
      "missing", missing, {"indicator", "drop"},
      "A missing value gets the training mean or mode and an indicator; or only complete cases are used.");
  keys.add("min_cases", min_cases,
           "An outcome with fewer events among the training participants is not fitted, and its scores are "
           "NaN.")
      .at_least(1);
  keys.add("replicates", replicates, "Fits from different seeds, whose scores are averaged.")
      .at_least(1)
      .at_most(1000);
  keys.add("refits", refits,
           "Bootstrap refits of a linear model, for intervals and for how often each term is selected.")
      .at_least(0)
      .at_most(100000);
}

ModelSpec::ModelSpec(Section section) : section_(std::move(section)) {
  const bool plain = std::ranges::all_of(
      name(), [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
  if (!plain || name().size() > 100) {
    bad_input("{}: a model's name becomes a file name; use up to 100 letters, digits, _ and - in [{}]",
              section_.place, section_.title());
  }
  const Setting* type = section_.find("type");
  model_ = make_model(type != nullptr ? joined(split_words(type->value), " ") : "", section_.where("type"));
  Keys keys;
  options_.declare(keys);
  model_->declare(keys);
  keys.read(section_);
  options_.type = lower_case(options_.type);
  resolved_ = keys.resolved();
  conditions_ = parse_conditions(options_.where, section_.where("where"));
  if (options_.refits > 0 && !model_->traits().refits) {
    bad_input("{}: a {} model has no coefficients to resample; use replicates", section_.where("refits"),
              options_.type);
  }

  Keys own;
  model_->declare(own);
  fit_settings_.add(options_.type).add(options_.missing).add(options_.min_cases).add(own.resolved());
}

int ModelSpec::replicates() const { return model_->traits().random ? options_.replicates : 1; }

bool ModelSpec::takes_integers(const std::string& key, const std::string& where) const {
  ModelOptions options;
  Keys keys;
  options.declare(keys);
  model_->declare(keys);
  return keys.named(key, where).is_integer();
}

std::vector<Index> ModelSpec::columns_in(const CohortOutline& outline) const {
  std::vector<std::string> groups;
  groups.reserve(outline.columns.size());
  for (const Column& column : outline.columns) groups.push_back(column.group);
  if (std::ranges::count(groups, "") == std::ssize(groups)) {
    bad_input("{}: the study has no features; add a [features.NAME] section", section_.where("features"));
  }
  return matching(options_.features, groups, section_.where("features"), "feature group");
}

std::vector<Index> ModelSpec::outcomes_in(const CohortOutline& outline) const {
  std::vector<std::string> names;
  names.reserve(outline.outcomes.size());
  for (const Outcome& outcome : outline.outcomes) names.push_back(outcome.name);
  return matching(options_.outcomes, names, section_.where("outcomes"), "outcome");
}

std::string model_reference() {
  std::string text = section_kind<ModelOptions>("", "").reference();
  for (const ModelType& type : model_types()) {
    const std::unique_ptr<Model> model = type.make();
    Keys keys;
    model->declare(keys);
    text += fmt::format("\n### `type = {}`\n\n{}\n\n{}", type.name, type.help, keys.reference());
  }
  return text;
}

}  // namespace pansurv
