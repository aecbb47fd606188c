#include "fitting/fitted_model.hpp"

#include <cmath>

#include "features/bound_columns.hpp"
#include "models/registry.hpp"

namespace pansurv {
namespace {

/// The group of a model file that holds the fit without this fold, or with Split::no_fold the model itself.
std::string fit_group(int fold) { return fold == Split::no_fold ? "" : "folds/" + std::to_string(fold); }

/// The first replicate's results are the fit's own. Every replicate keeps its state and history, and any
/// preprocessing of its own.
Archive as_in_model_file(FitResult result, const Fit& fit) {
  const std::string replicate = fmt::format("replicates/{}", fit.replicate);
  Archive stored;
  stored.insert(replicate + "/state", result.take_state());
  stored.insert(replicate + "/history", result.datasets().under("history"));
  if (fit.replicate == 0) {
    Archive rest = result.take_datasets();
    // A fold's path is large, and only the chosen point is of use.
    if (fit.fold != Split::no_fold) rest.take("path");
    stored.put("features", rest.dataset("preprocessing/terms/name"));
    stored.put_scalar("keys", fit.spec->resolved());
    stored.insert("", std::move(rest));
  } else {
    stored.insert(replicate + "/preprocessing", result.take_preprocessing());
  }
  Archive placed;
  placed.insert(fit_group(fit.fold), std::move(stored));
  return placed;
}

}  // namespace

FittedModel::FittedModel(const std::filesystem::path& path) : file_(Hdf5File::open(path)) {
  file_.require_known_format();
  if (!has("keys")) bad_input("{} is not a model; move it out of the folder", path.string());
}

std::string FittedModel::place(const std::string& name, int fold) {
  return fold == Split::no_fold ? name : fit_group(fold) + "/" + name;
}

TimeScale FittedModel::time_scale() const {
  return read<std::string>("time_scale").at(0) == name_of(TimeScale::age) ? TimeScale::age
                                                                          : TimeScale::followup;
}

std::vector<FittedModel::Input> FittedModel::inputs() const {
  if (!has("preprocessing/inputs")) return {};
  const auto fingerprints = read<std::string>("preprocessing/inputs/fingerprint");
  std::vector<Input> models;
  for (const std::string& model : read<std::string>("preprocessing/inputs/model"))
    models.push_back({model, fingerprints.at(models.size())});
  return models;
}

ModelSpec FittedModel::spec(int fold) const {
  return ModelSpec::stored(read<std::string>("keys", fold).at(0), path());
}

FitNotes FittedModel::notes(int fold) const {
  return has("notes", fold) ? FitNotes(read_archive("notes", fold)) : FitNotes();
}

std::vector<Column> FittedModel::columns() const {
  std::vector<Column> raw = columns_in(read_archive("preprocessing/columns"));
  if (!has("preprocessing/groups")) return raw;
  // With transforms that list has no levels. They are with the transform that reads the column or, for a
  // column that none reads, with the encoder's own list.
  std::vector<std::string> lists;
  for (Index g = 0; g < shape("preprocessing/groups/name").at(0); ++g) {
    for (const char* list : {"inputs", "residuals/covariates/columns"})
      lists.push_back(fmt::format("preprocessing/groups/{}/{}", g, list));
  }
  lists.emplace_back("preprocessing/derived");
  std::map<std::string, std::vector<std::string>> levels;
  for (const std::string& list : lists) {
    if (!has(list)) continue;
    for (const Column& column : columns_in(read_archive(list))) levels.emplace(column.name, column.levels);
  }
  for (Column& column : raw) column.levels = levels[column.name];
  return raw;
}

Archive FittedModel::term_names(int fold) const {
  Archive parts;
  for (const std::string part : {"terms", "columns", "derived", "formula"}) {
    if (has("preprocessing/" + part, fold)) parts.insert(part, read_archive("preprocessing/" + part, fold));
  }
  return parts;
}

std::map<std::string, std::set<std::string>> FittedModel::selected_columns(int fold) const {
  const std::vector<std::string> sources = columns_behind_terms(term_names(fold));
  const std::vector<std::string> names = outcomes();
  const auto marks = read<double>(has("selected", fold) ? "selected" : "coefficients", fold);
  std::map<std::string, std::set<std::string>> selected;
  for (std::size_t k = 0; k < names.size(); ++k) {
    std::set<std::string>& of_outcome = selected[names[k]];
    for (std::size_t term = 0; term < sources.size(); ++term) {
      if (std::abs(marks.at(term * names.size() + k)) > 0 && !sources[term].empty())
        of_outcome.insert(sources[term]);
    }
  }
  return selected;
}

Archive FittedModel::read_whole(const std::string& group, int fold) const {
  return read_with_participant_values(file_, place(group, fold), participant_values_path(path()));
}

Archive FittedModel::preprocessing(int fold) const { return read_whole("preprocessing", fold); }

std::vector<FitResult> FittedModel::replicates(int fold) const {
  std::vector<FitResult> fits;
  const auto next = [&] { return fmt::format("replicates/{}", fits.size()); };
  while (has(next() + "/state", fold)) fits.emplace_back(read_whole(next(), fold));
  if (fits.empty()) fail("{}: the model has no fitted state; the file is damaged", path().string());
  fits.front().set_preprocessing(preprocessing(fold));
  return fits;
}

Predictor FittedModel::predictor(const FeatureSources& sources, int fold) const {
  return {*make_model(read<std::string>("type").at(0), path().string()), replicates(fold),
          shape("outcomes").at(0), sources};
}

Predictor FittedModel::predictor(const ColumnSource& people, int fold) const {
  const auto borrowed = [&](const std::vector<std::string>& /*models*/, int /*replicate*/) {
    return std::shared_ptr<const ColumnSource>(&people, [](const ColumnSource*) {});
  };
  return predictor(FeatureSources(borrowed), fold);
}

FittedModelWriter::FittedModelWriter(const Communicator& comm, const std::filesystem::path& path,
                                     const ModelSpec& spec, const std::vector<std::string>& outcomes,
                                     TimeScale scale)
    : comm_(comm), file_(comm, path, Audience::study_team), values_(comm, participant_values_path(path)) {
  Archive description;
  description.put("outcomes", outcomes);
  description.put_scalar("type", spec.type());
  description.put_scalar("time_scale", std::string(name_of(scale)));
  file_.write(description);
}

void FittedModelWriter::add_fit(const Fit& fit, const std::function<FitResult()>& load) {
  Archive stored;
  comm_.on_root([&] { stored = as_in_model_file(load(), fit); });
  values_.take_from(stored);
  file_.write(stored);
}

void FittedModelWriter::add_group(const std::string& name, Archive datasets) {
  Archive placed;
  placed.insert(name, std::move(datasets));
  file_.write(placed);
}

void FittedModelWriter::publish(const Provenance& provenance, const Fingerprint& fingerprint) {
  values_.publish_with(file_, provenance, fingerprint);
}

}  // namespace pansurv
