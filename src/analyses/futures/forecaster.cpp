#include "analyses/futures/forecaster.hpp"

#include "analyses/risk/risk_scorer.hpp"
#include "analyses/risk/risk_step.hpp"
#include "cohort/death.hpp"
#include "cohort/last_followed.hpp"
#include "fitting/selection.hpp"

namespace pansurv {
namespace {

/// The place among a model's outcomes of the event that ends a life in it, or -1. An outcome called `death`
/// is like any other if something else competes, or if the study declared no deaths.
Index place_of_death(const std::vector<std::string>& names, const std::string& in_cohort,
                     const PieceHazards& hazards) {
  const bool others_compete = std::ranges::count(names, std::string_view(competing_outcome)) > 0;
  const Index place =
      std::ranges::find(names, others_compete ? competing_outcome : in_cohort) - names.begin();
  if (place >= std::min(std::ssize(names), hazards.death())) return -1;
  // One event has the same hazard under both names. Without deaths, the hazard of dying is next to nothing.
  constexpr float far_lower = 3;
  return hazards.biases()(0, hazards.death()) < hazards.biases()(0, place) - far_lower ? -1 : place;
}

}  // namespace

Forecaster::Forecaster(const Workspace& workspace, const FittedModel& model, int fold)
    : cohort_(&workspace.cohort),
      predictor_(predictor_of(workspace, model, fold)),
      hazards_(predictor_),
      in_cohort_(outcomes_named(*cohort_, model.outcomes())),
      sexes_(model.read<std::uint8_t>("sexes", fold)) {
  const std::vector<std::string> names = model.outcomes();
  death_ = place_of_death(names, name_of_death(cohort_->outcomes()), hazards_);
  const EvaluateOptions& options = workspace.study.evaluate;
  death_shares_.assign(names.size(), options.death == EvaluateOptions::Death::competes ? 1 : 0);
  if (death_ >= 0) death_shares_[death_] = 0;
  if (!options.horizons.empty())
    death_shares_ = Hdf5File::open(risk_path(workspace, model.name(), fold)).read<double>("death_share");
  if (death_shares_.size() != names.size() || sexes_.size() != 2 * names.size() ||
      hazards_.death() != std::ssize(names))
    bad_input("{}: its parts do not fit together; the file is damaged", model.path().string());
}

void Forecaster::load(Index row) {
  people_.clear();
  for (Index r = 0; r < predictor_.replicates(); ++r)
    people_.push_back(terms(r).read(predictor_.encoder(r), {&row, 1}));
  const FollowUp follow_up = follow_up_of(*cohort_, {&row, 1}, in_cohort_);
  last_day_ = start() + std::fmax(0, last_followed(follow_up, 0));
  const double male = follow_up.male.front();
  closing_days_.clear();
  for (Index k = 0; k < outcomes(); ++k)
    closing_days_.push_back(in_cohort_[k] >= 0 && std::isnan(follow_up.usual_exit(0, k)) ? -infinity
                                                                                         : infinity);
  for (const Record& record : follow_up.records_of(0)) {
    closing_days_[record.outcome] = record.status == Status::event      ? start() + record.time
                                    : record.status == Status::censored ? infinity
                                                                        : -infinity;
  }
  for (Index k = 0; k < outcomes(); ++k) {
    const bool other_sex =
        !std::isnan(male) && sexes_[2 * k + Index{male == 1}] == 0 && sexes_[2 * k + Index{male != 1}] != 0;
    if (other_sex || std::isnan(hazards_.biases()(0, k))) closing_days_[k] = -infinity;
  }
}

Matrix<float> Forecaster::factors_at(std::span<const Moment> moments) const {
  Matrix<float> factors(std::ssize(moments) * hazards_.pieces().count(), hazards_.loadings().cols()), found;
  std::vector<SparseValue> values;
  for (Index r = 0; r < predictor_.replicates(); ++r) {
    const HazardNetwork& network = hazards_.network(r);
    // Products of one shape give a moment the same numbers in any company.
    constexpr Index block_rows = 64;
    Matrix<float> input = Matrix<float>::Zero(block_rows, network.inputs());
    for_blocks(std::ssize(moments), block_rows, [&](Range block) {
      for (Index i = 0; i < block.size(); ++i) {
        const Moment& moment = moments[block.begin + i];
        values.clear();
        terms(r).dated_as_of(moment.records, moment.day, values);
        network.embed(values, &input(i, 0));
        terms(r).undated_as_of(people_[r], 0, moment.day, &input(i, 0) + network.embeddings.cols());
      }
      network.find_factors(input, found);
      for (Index i = 0; i < block.size(); ++i)
        hazards_.place_factors(&found(i, 0), r, block.begin + i, factors);
    });
  }
  return factors;
}

}  // namespace pansurv
