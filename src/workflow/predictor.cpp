#include "workflow/predictor.hpp"

#include "models/registry.hpp"

namespace pansurv {
namespace {

std::vector<Archive> stored_states(const Hdf5File& file, const std::string& group) {
  std::vector<Archive> states;
  const auto state = [&] { return fmt::format("{}/replicates/{}/state", group, states.size()); };
  while (file.has(state())) states.push_back(file.read_archive(state()));
  return states;
}

}  // namespace

Predictor::Predictor(const Hdf5File& model_file, const std::string& group, const ColumnSource& source)
    : Predictor(*make_model(model_file.read<std::string>("type").at(0), model_file.path().string()),
                model_file.read_archive(group + "/preprocessing"), stored_states(model_file, group),
                model_file.shape("outcomes").at(0), source) {}

Predictor::Predictor(const Model& model, const Archive& preprocessing, const std::vector<Archive>& states,
                     Index outcomes, const ColumnSource& source)
    : encoder_(preprocessing, source), outcomes_(outcomes) {
  for (const Archive& state : states) scorers_.push_back(model.scorer(state));
}

std::vector<Matrix<double>> Predictor::score_each(std::span<const Index> rows) {
  std::vector<Matrix<double>> scores(scorers_.size());
  for (Matrix<double>& of_replicate : scores) of_replicate.resize(std::ssize(rows), outcomes_);
  Matrix<double> terms = Matrix<double>::Zero(Scorer::block_rows, encoder_.terms());
  Matrix<double> found;
  Index filled = 0;
  encoder_.encode(rows, [&](Range block, const Matrix<double>& encoded) {
    for (Index i = block.begin; i < block.end; ++i) {
      terms.row(filled++) = encoded.row(i - block.begin);
      if (filled < Scorer::block_rows && i + 1 < std::ssize(rows)) continue;
      for (std::size_t r = 0; r < scorers_.size(); ++r) {
        scorers_[r]->score(terms, found);
        scores[r].middleRows(i + 1 - filled, filled) = found.topRows(filled);
      }
      filled = 0;
    }
  });
  return scores;
}

Matrix<double> Predictor::mean_of(std::vector<Matrix<double>> replicates) {
  Matrix<double> mean = std::move(replicates.front());
  for (std::size_t r = 1; r < replicates.size(); ++r) mean += replicates[r];
  mean /= static_cast<double>(replicates.size());
  return mean;
}

ModelSpec stored_spec(const Hdf5File& model_file, const std::string& name, int fold) {
  const std::string keys = model_file.read<std::string>(fit_group(fold) + "/keys").at(0);
  Section section = StudyFile("[model.stored]\n" + keys, model_file.path()).all("model").at(0);
  section.name = name;
  return ModelSpec(std::move(section));
}

TimeScale scale_of_model(const Hdf5File& model_file) {
  return model_file.read<std::string>("time_scale").at(0) == name_of(TimeScale::age) ? TimeScale::age
                                                                                     : TimeScale::followup;
}

}  // namespace pansurv
