#include "plan/model_spec.hpp"

#include <algorithm>
#include <sstream>

#include "core/text.hpp"
#include "models/model.hpp"
#include "models/registry.hpp"

namespace pansurv {
namespace {

bool fits_file_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

/// A word of `features` as part of a model's name.
std::string step_suffix(std::string word) {
  std::erase(word, '*');
  std::ranges::replace_if(word, std::not_fn(fits_file_name), '_');
  const std::size_t first = word.find_first_not_of('_');
  return "-" +
         (first == std::string::npos ? "all" : word.substr(first, word.find_last_not_of('_') + 1 - first));
}

/// The group that a word of `features` names, also if the word is `MODEL:GROUP`.
std::string group_in(const std::string& word) { return word.substr(word.find(':') + 1); }

/// Whether step number `step` has the group with the number `g`.
bool step_takes(ModelOptions::Steps steps, std::size_t step, std::size_t g) {
  using enum ModelOptions::Steps;
  if (steps == combinations) return g == 0 || (step >> (g - 1) & 1) != 0;
  if (steps == without) return g != step;
  return g == step || (steps == cumulative && g < step) || (steps == each && g == 0);
}

void declare_type(Keys& keys, std::string& type) {
  keys.add("type", type,
           "The kind of model, such as `cox` or `auto`. [Methods](methods/overview.md) says which to choose.")
      .required();
}

std::string resolved_estimator(Model& model) {
  Keys keys;
  model.declare(keys);
  return keys.resolved();
}

/// Keys leaves out a key without a value. One that has a default, such as `hidden`, would get it back when
/// the text is read, so this gives each of those a line.
std::string emptied_keys(const std::string& resolved, const std::string& defaults) {
  std::string text;
  std::istringstream lines(defaults);
  for (std::string line; std::getline(lines, line);) {
    const std::string start = line.substr(0, line.find('=') + 1);
    if (("\n" + resolved).find("\n" + start) == std::string::npos) text += start + '\n';
  }
  return text;
}

}  // namespace

void ModelOptions::declare(Keys& keys) {
  keys.add("like", like, "An earlier model, whose keys this one takes unless it sets them.");
  keys.choice("steps", steps, {"none", "cumulative", "each", "alone", "without", "combinations"},
              "Makes further models that show [what each group in `features` "
              "adds](methods/stacking.md#groups-step-by-step).");
  keys.add("versus", versus,
           "The model that it is compared with, in place of `evaluate.reference`. With `steps`, it can be "
           "`first` or `previous`.");
  keys.add("cross_folds", cross_folds,
           "The folds in which scores are cross-fitted, if another model takes them or their risks need it.")
      .at_least(2)
      .at_most(100);
  keys.add("replicates", replicates, "The number of fits from different seeds, whose scores are averaged.")
      .at_least(1)
      .at_most(1000);
  keys.add("refits", refits,
           "The number of bootstrap refits of a regression, for intervals and for how often each term is "
           "selected.")
      .at_least(0)
      .at_most(100000);
}

ModelSpec::ModelSpec(Section section, const ModelSpec* like) : section_(std::move(section)) {
  if (like != nullptr && section_.find("type") == nullptr) section_.set(*like->section_.find("type"));
  const Setting* type = section_.find("type");
  model_ = make_model(type != nullptr ? joined(split_words(type->value), " ") : "", section_.where("type"));
  Keys keys;
  declare(keys);
  Section unread = section_;
  if (like != nullptr) {
    data_ = like->data_;
    options_ = like->options_;
    Keys own;
    model_->declare(own);
    for (const Setting& setting : like->section_.settings) {
      if (section_.find(setting.key) != nullptr || !keys.has(setting.key)) continue;
      section_.set(setting);
      if (own.has(setting.key)) unread.set(setting);
    }
  }
  keys.read(unread);
  settle();
}

ModelSpec::ModelSpec(Section origin, DataSelection data, std::string type, std::unique_ptr<Model> estimator)
    : section_(std::move(origin)),
      type_(std::move(type)),
      data_(std::move(data)),
      model_(std::move(estimator)) {
  settle();
}

ModelSpec ModelSpec::stored(const std::string& keys, const std::filesystem::path& file) {
  Section section = StudyFile("[model.stored]\n" + keys, file).all("model").at(0);
  section.name = file.stem().string();
  // The first release stored the last model of a family with its `steps`.
  ModelSpec spec = ModelSpec(std::move(section)).family().back();
  spec.may_lack_columns_ = true;
  return spec;
}

void ModelSpec::declare(Keys& keys) {
  declare_type(keys, type_);
  data_.declare(keys);
  options_.declare(keys);
  model_->declare(keys);
}

void ModelSpec::settle() {
  if (!std::ranges::all_of(name(), fits_file_name) || name().size() > 100) {
    bad_input("{}: a model's name becomes a file name; use up to 100 letters, digits, _ and - in [{}]",
              section_.place, section_.title());
  }
  type_ = lower_case(type_);
  if (options_.refits > 0 && !model_->traits().refits) {
    bad_input("{}: a {} model has no coefficients to resample; use replicates", section_.where("refits"),
              type_);
  }
  conditions_ = parse_conditions(data_.where, section_.where("where"));
  training_conditions_ = parse_conditions(data_.train_where, section_.where("train_where"));
  column_patterns_ = data_.columns;
  std::ranges::move(model_->named_features(), std::back_inserter(column_patterns_));

  std::string estimator = resolved_estimator(*model_);
  estimator += emptied_keys(estimator, resolved_estimator(*make_model(type_, section_.where("type"))));
  const std::string data = fmt::format("type = {}\n{}", type_, resolved_options(data_));
  resolved_ = data + resolved_options(options_) + estimator;
  fit_settings_ = Fingerprint().add(data).add(estimator);
}

ModelSpec ModelSpec::renamed(std::string name) const {
  ModelSpec copy = *this;
  copy.section_.name = std::move(name);
  copy.settle();
  return copy;
}

ModelSpec ModelSpec::with_data(DataSelection data) const {
  ModelSpec copy = *this;
  copy.data_ = std::move(data);
  copy.settle();
  return copy;
}

ModelSpec ModelSpec::with_estimator(std::string type, std::unique_ptr<Model> estimator) const {
  estimator->take_terms(model_->terms());
  DataSelection data = data_;
  data.columns = column_patterns_;
  if (data.missing == DataSelection::Missing::multiple && !estimator->traits().unpenalised)
    data.missing = DataSelection::Missing::expected;
  ModelSpec other(section_, std::move(data), std::move(type), std::move(estimator));
  other.may_lack_columns_ = may_lack_columns_;
  return other;
}

ModelSpec ModelSpec::with_settings(const std::vector<Setting>& settings) const {
  ModelSpec copy = *this;
  copy.model_ = copy_of_model(type_, *model_);
  Keys keys;
  copy.data_.declare(keys);
  copy.options_.declare(keys);
  copy.model_->declare(keys);
  for (const Setting& setting : settings) copy.section_.set(setting);
  Section changes = copy.section_;
  changes.settings = settings;
  keys.read(changes);
  copy.settle();
  return copy;
}

ModelSpec ModelSpec::step(std::size_t number) const {
  const std::vector<std::string>& groups = data_.features;
  ModelSpec part = *this;
  part.options_.steps = ModelOptions::Steps::none;
  part.may_lack_columns_ = true;
  part.data_.features.clear();
  std::string added;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    if (!step_takes(options_.steps, number, g)) continue;
    part.data_.features.push_back(groups[g]);
    if (g > 0 || number == 0) added += step_suffix(groups[g]);
  }
  const bool combines = options_.steps == ModelOptions::Steps::combinations;
  part.section_.name += combines ? added : step_suffix(groups[number]);
  if (!combines) std::ranges::replace(part.data_.required, std::string("step"), group_in(groups[number]));
  return part;
}

std::vector<ModelSpec> ModelSpec::family() const {
  using enum ModelOptions::Steps;
  const ModelOptions::Steps steps = options_.steps;
  const std::vector<std::string>& groups = data_.features;
  if (steps == none) return {*this};
  if (groups.size() < 2)
    bad_input("{}: list two or more groups under `features`, in their order", section_.where("steps"));
  constexpr std::size_t most_combined = 8;
  if (steps == combinations && groups.size() > most_combined)
    bad_input("{}: at most {} groups can be combined in every way", section_.where("steps"), most_combined);

  ModelSpec whole = *this;
  whole.options_.steps = none;
  if (std::erase(whole.data_.required, "step") > 0) {
    if (steps == combinations || steps == without)
      bad_input("{}: with these `steps` a model has no one group; name the groups in place of `step`",
                section_.where("requires"));
    if (steps == cumulative) whole.data_.required.push_back(group_in(groups.back()));
  }
  const std::size_t count = steps == combinations ? std::size_t{1} << (groups.size() - 1) : groups.size();
  std::vector<ModelSpec> models;
  for (std::size_t number = 0; number < count; ++number) {
    if (ModelSpec part = step(number); part.data_.features.size() < groups.size())
      models.push_back(std::move(part));
  }
  models.push_back(std::move(whole));
  for (ModelSpec& model : models) model.settle();
  return models;
}

bool ModelSpec::predicts_outcomes() const {
  return dynamic_cast<const FeatureModel*>(model_.get()) == nullptr;
}

bool ModelSpec::gives_latent_values() const {
  const auto* features = dynamic_cast<const FeatureModel*>(model_.get());
  return features != nullptr && features->is_latent();
}

int ModelSpec::replicates() const { return model_->traits().random ? options_.replicates : 1; }

bool ModelSpec::takes_integers(const std::string& key, const std::string& where) const {
  ModelSpec copy = *this;
  Keys keys;
  copy.declare(keys);
  return keys.named(key, where).is_integer();
}

std::vector<Index> ModelSpec::outcomes_in(const CohortOutline& outline) const {
  std::vector<std::string> names;
  names.reserve(outline.outcomes.size());
  for (const Outcome& outcome : outline.outcomes) names.push_back(outcome.name);
  return names_matching(data_.outcomes, names, section_.where("outcomes"), "outcome");
}

std::string model_reference() {
  std::string name;
  DataSelection data;
  ModelOptions options;
  Keys common;
  declare_type(common, name);
  data.declare(common);
  options.declare(common);
  std::string text = common.reference();
  for (const ModelType& type : model_types()) {
    const std::unique_ptr<Model> model = type.make(nullptr);
    Keys keys;
    model->declare(keys);
    text += fmt::format("\n### `type = {}`\n\n{}\n\n{}", type.name, type.help, keys.reference());
  }
  return text;
}

}  // namespace pansurv
