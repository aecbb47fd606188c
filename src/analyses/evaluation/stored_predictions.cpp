#include "analyses/evaluation/stored_predictions.hpp"

#include "fitting/fitted_model.hpp"
#include "fitting/selection.hpp"
#include "fitting/training_people.hpp"
#include "storage/shared_check.hpp"

namespace pansurv {

StoredPredictions::StoredPredictions(const Workspace& workspace, std::string name, Fingerprint fingerprint)
    : name_(std::move(name)),
      path_(workspace.predictions_path(name_)),
      file_fingerprint_(fingerprint),
      fingerprint_(fingerprint),
      scale_(FittedModel(workspace.model_path(name_)).time_scale()),
      horizons_(std::ssize(workspace.study.evaluate.horizons)),
      column_of_(workspace.cohort.outcomes().size(), -1) {
  const FittedModel model(workspace.model_path(name_));
  // A search can choose other strata in each fold.
  for (const int fold : scoring_folds(workspace.split)) {
    for (const std::string& column : model.spec(fold).model().strata()) {
      if (std::ranges::count(strata_, column) == 0) strata_.push_back(column);
    }
  }
  const ModelSpec spec = model.spec();
  if (workspace.split.folds() > 0 && spec.type() != "given" && spec.model().named_features().empty()) {
    // Trees and networks learn far more than one number from a term.
    terms_learnt_from_folds_ =
        static_cast<double>(model.terms().size()) * (spec.model().traits().hazard_ratios ? 1 : 10);
  }
  if (workspace.split.is_external()) {
    learnt_from_ = find_training_people(workspace.cohort, workspace.split.test(), model);
    fingerprint_.add(learnt_from_);
  }
  const Hdf5File file = Hdf5File::open(path_);
  const std::vector<Index> places = outcomes_named(workspace.cohort, file.read<std::string>("outcomes"));
  for (Index column = 0; column < std::ssize(places); ++column) {
    if (places[column] < 0) continue;
    outcomes_.push_back(places[column]);
    column_of_[places[column]] = column;
    fingerprint_.add(workspace.cohort.outcomes()[places[column]].checksum);
  }
  outcomes_absent_ = std::ssize(places) - std::ssize(outcomes_);
  while (file.has(fmt::format("replicates/{}", replicates_))) ++replicates_;
  workspace.study.evaluate.check_scale(workspace.study.file.single("evaluate"), scale_);
}

void StoredPredictions::check_for_damage(const Communicator& comm) const {
  const Hdf5File file = Hdf5File::open(path_, comm);
  check_in_shares(comm, file, "score");
  if (file.has("risk")) check_in_shares(comm, file, "risk");
  for (Index r = 0; r < replicates_; ++r) check_in_shares(comm, file, fmt::format("replicates/{}", r));
}

std::vector<std::vector<double>> StoredPredictions::columns_of(const std::string& dataset,
                                                               std::span<const Index> outcomes,
                                                               Index depth) const {
  const Hdf5File file = Hdf5File::open(path_);
  const Index rows = file.shape(dataset).at(0);
  std::vector<std::vector<double>> columns(outcomes.size() * depth, std::vector<double>(rows, not_a_number));
  Range span{std::numeric_limits<Index>::max(), 0};
  for (const Index k : outcomes) {
    if (column_of_[k] >= 0)
      span = {std::min(span.begin, column_of_[k]), std::max(span.end, column_of_[k] + 1)};
  }
  if (span.end == 0) return columns;
  const Index width = span.size() * depth;
  const Index stretch = divide_up(Index{1} << 16, width);
  std::vector<double> block(stretch * width);
  for_blocks(rows, stretch, [&](Range part) {
    file.read_block(dataset, part, span, block.data());
    for (Index c = 0; c < std::ssize(columns); ++c) {
      const Index column = column_of_[outcomes[c / depth]];
      if (column < 0) continue;
      const double* const first = &block[(column - span.begin) * depth + c % depth];
      for (Index i = 0; i < part.size(); ++i) columns[c][part.begin + i] = first[i * width];
    }
  });
  for (std::vector<double>& column : columns) {
    for (Index i = 0; dataset != "cutoffs" && i < std::ssize(learnt_from_); ++i)
      column[learnt_from_[i]] = not_a_number;
  }
  return columns;
}

std::vector<OutcomePredictions> StoredPredictions::read(std::span<const Index> outcomes,
                                                        TimeScale scale) const {
  std::vector<OutcomePredictions> predictions(outcomes.size());
  std::vector<std::vector<double>> scores = columns_of("score", outcomes, 1);
  for (std::size_t k = 0; k < outcomes.size(); ++k) predictions[k].ranking = std::move(scores[k]);
  if (horizons_ > 0) {
    std::vector<std::vector<double>> risks = columns_of("risk", outcomes, horizons_);
    std::vector<std::vector<double>> cutoffs = columns_of("cutoffs", outcomes, horizons_);
    for (std::size_t c = 0; c < risks.size(); ++c) {
      predictions[c / horizons_].risks.push_back(std::move(risks[c]));
      predictions[c / horizons_].cutoffs.push_back(std::move(cutoffs[c]));
    }
  }
  if (scale == scale_) return predictions;
  for (OutcomePredictions& of_outcome : predictions) {
    of_outcome.ranking =
        horizons_ > 0 ? of_outcome.risks[0] : std::vector(of_outcome.ranking.size(), not_a_number);
  }
  return predictions;
}

std::vector<std::vector<double>> StoredPredictions::read_replicate(std::span<const Index> outcomes,
                                                                   Index replicate) const {
  return columns_of(fmt::format("replicates/{}", replicate), outcomes, 1);
}

}  // namespace pansurv
