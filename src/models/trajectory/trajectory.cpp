#include "models/trajectory/trajectory.hpp"

#include <bit>
#include <map>

#include "models/trajectory/hazard_calibration.hpp"

namespace pansurv {
namespace {

/// `diagnosis_of` is as in a HazardNetwork, and `people` have each variable.
std::vector<DatedTermRole> roles_of_terms(const MovingTerms& terms, const std::vector<int>& diagnosis_of,
                                          const std::vector<Index>& people) {
  std::vector<int> outcome_of(terms.variables().size(), -1);
  for (int k = 0; k < std::ssize(diagnosis_of); ++k) {
    if (diagnosis_of[k] >= 0) outcome_of[diagnosis_of[k]] = k;
  }
  std::map<std::pair<Summary, double>, int> kinds;
  std::vector<DatedTermRole> roles;
  for (const DatedColumn& column : terms.summaries()) {
    DatedTermRole& role = roles.emplace_back();
    if (!terms.variables()[column.variable].is_event || column.absent() != 0) continue;
    role.kind = kinds.try_emplace({column.summary, column.years}, kinds.size()).first->second;
    role.outcome = outcome_of[column.variable];
    // The embedding of a diagnosis that few have would mostly learn who those few are. One that is no outcome
    // has no loadings to fall back on.
    constexpr float half_trusted = 3000, least_without_loadings = 0.3F;
    const auto count = static_cast<float>(people[column.variable]);
    role.own_weight = std::max(count / (count + half_trusted), role.outcome < 0 ? least_without_loadings : 0);
  }
  return roles;
}

/// Small batches learn more in an epoch, and large ones spend less of it on the optimiser.
Index usual_batch_of_moments(Index moments) {
  const auto for_steps = [&](Index steps) {
    return static_cast<Index>(std::bit_floor<std::size_t>(moments / steps));
  };
  return std::max(std::clamp<Index>(for_steps(64), 64, 256), std::min<Index>(for_steps(256), 1024));
}

}  // namespace

TrajectoryModel::TrajectoryModel() {
  training_.style.dropout = 0.2;
  training_.epochs = 40;
  training_.patience = 4;
  training_.shrinkage = 0;
}

void TrajectoryModel::declare(Keys& keys) {
  keys.add("pieces", pieces_,
           "The years ahead at which the hazards may change. Default: 1, 2, 5, 10, 20 and 40, or shorter "
           "pieces if nobody is followed for 5 years.")
      .at_least(1e-4)
      .at_most(150);
  keys.add("years_ahead", years_ahead_, "The score is the mean log hazard over this many years.")
      .above(0)
      .at_most(100);
  keys.add("embedding", embedding_, "The length of the vector that stands for each diagnosis or measurement.")
      .at_least(1)
      .at_most(4096);
  training_.declare(keys);
  keys.add("factors", factors_,
           "The number of factors in each piece, through which outcomes share what they learn.")
      .at_least(1)
      .at_most(4096);
  keys.add("diagnosis_dropout", diagnosis_dropout_,
           "The share of a person's earlier diagnoses that is hidden at each moment in training. `auto` is "
           "0.5 "
           "for up to 2,500 people, and halves for each four times as many.")
      .at_least(0)
      .below(1)
      .unset_as("auto");
}

ModelTraits TrajectoryModel::traits() const {
  ModelTraits traits = training_.traits();
  traits.log_hazard_scores = true;
  traits.time_since_baseline = true;
  return traits;
}

PieceArchitecture TrajectoryModel::architecture_for(const FitJob& job, Index pieces,
                                                    std::vector<DatedTermRole> roles) const {
  return {.dated = std::move(roles),
          .undated = std::ssize(job.prepared.get<MovingTerms>().undated()),
          .embedding = embedding_,
          .hidden = training_.hidden,
          .style = training_.style,
          .factors = factors_,
          .pieces = pieces,
          .outcomes = std::ssize(job.cohort_outcomes) + 1};
}

void TrajectoryModel::check(const FitJob& job) const {
  constexpr Index most_cuts = 50, usual_cuts = 6;
  if (std::ssize(pieces_) > most_cuts) bad_input("{}: pieces: give at most {}", job.label, most_cuts);
  training_.plan_for(job);
  const MovingTerms& terms = job.prepared.get<MovingTerms>();
  const auto roles = roles_of_terms(terms, {}, std::vector<Index>(terms.variables().size()));
  require_weights_fit(
      job, architecture_for(job, std::max(usual_cuts, std::ssize(pieces_)) + 1, roles).weight_count());
  if (!terms.dated().empty()) return;
  bad_input(
      "{}: a `trajectory` model needs a feature group with dated records; add one with `events` or "
      "`date`, or use `deepsurv`",
      job.label);
}

Archive TrajectoryModel::fit(const FitJob& job) const {
  check(job);
  const MovingTerms& terms = job.prepared.get<MovingTerms>();
  const Lives training(job, job.training, terms, 1), validation(job, job.validation, terms, 2);
  const Index moments = job.comm.sum_of(training.slots());
  if (moments == 0) bad_input("{}: no training participant has any follow-up", job.label);

  HazardNetwork network;
  network.dated = terms.dated();
  network.undated = terms.undated();
  network.pieces = Pieces::up_to(training.longest_years(), pieces_);
  network.years_ahead = std::min(years_ahead_, training.longest_years());
  network.diagnosis_of = training.diagnoses_of_outcomes();

  TrainingPlan plan = training_.plan_for(job);
  plan.people = training.slots();
  if (!training_.batch) plan.batch = usual_batch_of_moments(moments);
  const PieceArchitecture architecture =
      architecture_for(job, network.pieces.count(),
                       roles_of_terms(terms, network.diagnosis_of, training.people_with_variables()));
  const auto people = static_cast<double>(job.comm.sum_of(training.size()));
  const MomentData data{job.comm, training, validation, network.pieces,
                        diagnosis_dropout_.value_or(std::min(0.5, 25 / std::sqrt(people)))};
  const LearnerMaker make = [&](Index /*number*/, Index rows) {
    return std::make_unique<MomentLearner>(data, architecture, plan.element, rows);
  };
  const TrainedNetwork trained = std::move(train_networks(job.comm, 1, make, plan, job.checkpoint).front());

  MomentLearner learner(data, architecture, plan.element, 2 * Scorer::block_rows);
  learner.network().copy_into(trained.weights, network);
  calibrate_hazards(data, learner, trained.weights, network);

  Archive fit;
  fit.insert("state", network.archive());
  fit.insert("history", trained.history);
  fit.put("sexes", training.sexes(), {network.outcomes(), 2});
  describe_plan(plan, fit);
  return fit;
}

std::unique_ptr<Scorer> TrajectoryModel::scorer(const Archive& state) const {
  return std::make_unique<TrajectoryScorer>(state);
}

}  // namespace pansurv
