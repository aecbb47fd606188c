#include "plan/model_inputs.hpp"

#include <set>

#include "core/text.hpp"
#include "import/import_plan.hpp"
#include "models/model.hpp"

namespace pansurv {
namespace {

constexpr std::string_view scores_suffix = ":scores";
constexpr std::string_view selected_suffix = ":selected";

/// What each word of `features` names.
struct FeatureWords {
  FeatureWords(const Study& study, const CohortOutline& outline, const ModelSpec& spec) {
    const std::string where = spec.section().where("features");
    std::vector<std::string> known;
    for (const Column& column : outline.columns) {
      if (!column.group.empty() && std::ranges::count(known, column.group) == 0)
        known.push_back(column.group);
    }
    if (known.empty()) bad_input("{}: the study has no features; add a [features.NAME] section", where);
    if (spec.data().features.empty()) bad_input("{}: name at least one feature group", where);
    for (const std::string& word : spec.data().features) {
      const bool selects = word.ends_with(selected_suffix);
      if (add_set(study, outline, word, where) || add_view(study, word)) continue;
      const bool of_model = selects || word.ends_with(scores_suffix);
      const ModelSpec* model = study.model_named(of_model ? word.substr(0, word.rfind(':')) : word);
      if (model != nullptr && (of_model || (model->name() != spec.name() && !matches_any(known, word)))) {
        auto& models = selects ? selectors : scorers;
        if (std::ranges::count(models, model) == 0) models.push_back(model);
        latent_prefixes.push_back(model->name() + ".latent_");
        continue;
      }
      if (std::ranges::none_of(known,
                               [&](const std::string& group) { return matches_pattern(word, group); })) {
        for (const ModelSpec& other : study.models) {
          if (other.name() != spec.name())
            known.push_back(other.name() + std::string(selects ? selected_suffix : ""));
        }
        bad_input("{}: no feature group or model is called '{}'; {}", where, word,
                  suggest_nearest(word, known));
      }
      for (const Index g : names_matching({word}, known, where, "feature group")) groups.push_back(known[g]);
    }
  }

  bool add_set(const Study& study, const CohortOutline& outline, const std::string& word,
               const std::string& where) {
    const auto found = study.column_sets.find(word);
    if (found == study.column_sets.end()) return false;
    if (study.model_named(word) != nullptr || std::ranges::count(outline.columns, word, &Column::group) > 0)
      bad_input("{}: '{}' is a [columns] set and also a group or a model; rename one", where, word);
    const ColumnSet* set = sets.emplace_back(&found->second);
    if (std::ranges::none_of(outline.columns,
                             [&](const Column& c) { return !c.group.empty() && set->has(c.name); }))
      bad_input("{}: no feature is in [columns.{}]; check its names", where, word);
    return true;
  }

  /// For a word MODEL:GROUP, with one of a vae's views.
  bool add_view(const Study& study, const std::string& word) {
    const std::size_t colon = word.find(':');
    if (colon == std::string::npos || word.ends_with(scores_suffix) || word.ends_with(selected_suffix))
      return false;
    const ModelSpec* model = study.model_named(word.substr(0, colon));
    if (model == nullptr || !model->gives_latent_values()) return false;
    if (std::ranges::count(scorers, model) == 0) scorers.push_back(model);
    latent_prefixes.push_back(model->name() + "." + word.substr(colon + 1) + ".");
    return true;
  }

  std::vector<std::string> groups;
  std::vector<const ColumnSet*> sets;
  std::vector<std::string> latent_prefixes;
  std::vector<const ModelSpec*> scorers;
  std::vector<const ModelSpec*> selectors;
};

void visit_after_inputs(const Study& study, const CohortOutline& outline, const ModelSpec& spec,
                        std::vector<std::string> waiting, std::vector<Index>& order) {
  const Index place = &spec - study.models.data();
  if (std::ranges::count(order, place) > 0) return;
  const bool circle = std::ranges::count(waiting, spec.name()) > 0;
  waiting.push_back(spec.name());
  if (circle) {
    bad_input("{}: models cannot feed each other in a circle ({}); take one out of `features`",
              spec.section().where("features"), joined(waiting, " takes "));
  }
  const FeatureWords words(study, outline, spec);
  for (const auto* models : {&words.scorers, &words.selectors}) {
    for (const ModelSpec* earlier : *models) visit_after_inputs(study, outline, *earlier, waiting, order);
  }
  order.push_back(place);
}

}  // namespace

ModelInputs::ModelInputs(const Study& study, const CohortOutline& outline, const ModelSpec& spec)
    : study_(&study), spec_(&spec) {
  resolve_features(study, outline);
  std::vector<std::string> names;
  bool any_made = false;
  for (const Index j : columns_) {
    names.push_back(outline.columns[j].name);
    any_made = any_made || transforms(outline.columns[j].group);
  }
  // Transforms see their whole group, and may give its columns other names.
  std::erase_if(columns_, [&](Index j) {
    return !admits(outline.columns[j]) && !transforms(outline.columns[j].group);
  });
  for (const Index j : columns_) features_.push_back(outline.columns[j]);
  const std::set<std::string> taken(names.begin(), names.end());
  for (const ModelSpec* earlier : scorers_) {
    for (const std::string& output : output_names(study, outline, *earlier)) {
      const Column column = output_column(earlier->name(), output);
      if (taken.contains(column.name)) {
        bad_input("{}: '{}' is both a column and a score of model {}; rename the model",
                  spec.section().where("features"), column.name, earlier->name());
      }
      names.push_back(column.name);
      if (admits(column)) features_.push_back(column);
    }
  }
  for (const std::string& start : latent_prefixes_) {
    if (start.ends_with('.') &&
        std::ranges::none_of(names, [&](const std::string& name) { return name.starts_with(start); })) {
      bad_input("{}: the vae makes no latent values {}*; add that group to its `views`",
                spec.section().where("features"), start);
    }
  }
  const DataSelection& options = spec.data();
  const bool checks_names = !any_made && !spec.may_lack_columns();
  if (checks_names && !spec.column_patterns().empty())
    names_matching(spec.column_patterns(), names, spec.section().where("columns"), "feature of this model");
  if (checks_names && !options.exclude.empty())
    names_matching(options.exclude, names, spec.section().where("exclude"), "feature of this model");
  if (features_.empty()) bad_input("{}: no feature is left", spec.section().where("exclude"));
}

void ModelInputs::resolve_features(const Study& study, const CohortOutline& outline) {
  FeatureWords words(study, outline, *spec_);
  groups_ = std::move(words.groups);
  sets_ = std::move(words.sets);
  latent_prefixes_ = std::move(words.latent_prefixes);
  scorers_ = std::move(words.scorers);
  selectors_ = std::move(words.selectors);
  std::set<Index> columns;
  for (Index j = 0; j < std::ssize(outline.columns); ++j) {
    if (names_group_of(outline.columns[j])) columns.insert(j);
  }
  for (const ModelSpec* earlier : selectors_) {
    const ModelTraits traits = earlier->model().traits();
    if (!traits.hazard_ratios && !traits.selects) {
      bad_input("{}: model {} selects no features; name one that does, such as a lasso_cox",
                spec_->section().where("features"), earlier->name());
    }
    const ModelInputs offered(study, outline, *earlier);
    columns.insert(offered.columns_.begin(), offered.columns_.end());
  }
  columns_.assign(columns.begin(), columns.end());
}

std::vector<const ModelSpec*> ModelInputs::earlier_models() const {
  std::vector<const ModelSpec*> models = scorers_;
  models.insert(models.end(), selectors_.begin(), selectors_.end());
  return models;
}

bool ModelInputs::names_group_of(const Column& column) const {
  return std::ranges::count(groups_, column.group) > 0 ||
         (!column.group.empty() && model_behind(column).empty() &&
          std::ranges::any_of(sets_, [&](const ColumnSet* set) { return set->has(column.name); }));
}

bool ModelInputs::admits(const Column& column) const {
  const std::vector<std::string>& patterns = spec_->column_patterns();
  const std::string model = model_behind(column);
  if (!model.empty() && study_->model_named(model)->gives_latent_values() &&
      std::ranges::none_of(latent_prefixes_,
                           [&](const std::string& start) { return column.name.starts_with(start); }))
    return false;
  // `columns` limits an earlier model's outputs only if it names some of them. Otherwise a list of the
  // cohort's columns would silently remove a model that `features` asks for.
  const bool limited =
      model.empty() ? !patterns.empty() : std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return pattern.starts_with(model + ".");
      });
  return (!limited || matches_any(patterns, column.name)) && !matches_any(spec_->data().exclude, column.name);
}

int ModelInputs::replicates() const {
  int most = spec_->replicates();
  for (const ModelSpec* earlier : scorers_) {
    if (earlier->gives_latent_values()) most = std::max(most, earlier->replicates());
  }
  return most;
}

bool ModelInputs::replicates_differ_in_features() const {
  return std::ranges::any_of(scorers_, [](const ModelSpec* earlier) {
    return earlier->gives_latent_values() && earlier->replicates() > 1;
  });
}

bool ModelInputs::own_terms() const {
  const ModelTraits traits = spec_->model().traits();
  return spec_->data().stacking == DataSelection::Stacking::own && traits.hazard_ratios &&
         traits.outcomes_per_job > 0 && std::ranges::any_of(earlier_models(), [](const ModelSpec* earlier) {
           return earlier->predicts_outcomes();
         });
}

std::vector<std::string> output_names(const Study& study, const CohortOutline& outline,
                                      const ModelSpec& spec) {
  if (const auto* model = dynamic_cast<const FeatureModel*>(&spec.model()))
    return model->output_names(ModelInputs(study, outline, spec).features());
  std::vector<std::string> names;
  for (const Index k : spec.outcomes_in(outline)) names.push_back(outline.outcomes[k].name);
  return names;
}

Column output_column(const std::string& model, const std::string& output) {
  Column column;
  column.name = model + "." + output;
  column.group = model + std::string(scores_suffix);
  return column;
}

std::string model_behind(const Column& column) {
  return column.group.ends_with(scores_suffix) ? column.group.substr(0, column.group.rfind(':')) : "";
}

bool ModelInputs::transforms(const std::string& group) const {
  return !spec_->data().raw && std::ranges::any_of(study_->file.sections(), [&](const Section& section) {
    return section.kind == "preprocess" && section.name == group;
  });
}

std::vector<Index> fitting_order(const Study& study, const CohortOutline& outline) {
  std::vector<Index> order;
  for (const ModelSpec& spec : study.models) visit_after_inputs(study, outline, spec, {}, order);
  return order;
}

}  // namespace pansurv
