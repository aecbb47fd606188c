#include "neural/binary_objective.hpp"

#include <cmath>
#include <numeric>

#include "core/arrays.hpp"
#include "core/timing.hpp"

namespace pansurv {

BinaryObjective::BinaryObjective(Communicator comm, const FollowUp& training, const FollowUp& validation,
                                 LabelRule rule)
    : comm_(std::move(comm)),
      training_(&training),
      validation_(&validation),
      rule_(rule),
      runs_(class_runs(training.exit_class)) {}

void BinaryObjective::fill_labels(const FollowUp& follow_up, Index person, Range outcomes, float* known,
                                  float* events) const {
  const double entry = follow_up.entry[person];
  as_array(events, outcomes.size()).setZero();
  for (const ClassRun& run : runs_) {
    const Range part{std::max(run.outcomes.begin, outcomes.begin), std::min(run.outcomes.end, outcomes.end)};
    if (part.size() <= 0) continue;
    const Label label = rule_.of_usual(entry, follow_up.usual_exit(person, part.begin));
    as_array(known + (part.begin - outcomes.begin), part.size()) = label == Label::masked ? 0.0F : 1.0F;
  }
  for (const Record& record : follow_up.records_of(person)) {
    if (record.outcome < outcomes.begin || record.outcome >= outcomes.end) continue;
    const Label label = rule_.of_record(entry, record);
    known[record.outcome - outcomes.begin] = label == Label::masked ? 0 : 1;
    events[record.outcome - outcomes.begin] = label == Label::event ? 1 : 0;
  }
}

std::vector<float> BinaryObjective::initial_scores() const {
  const Index outcomes = training_->outcomes();
  Matrix<float> labels(2, outcomes);
  Matrix<double> counts = Matrix<double>::Zero(2, outcomes);
  for (Index person = 0; person < training_->people(); ++person) {
    fill_labels(*training_, person, {0, outcomes}, &labels(0, 0), &labels(1, 0));
    std::transform(labels.data(), labels.data() + labels.size(), counts.data(), counts.data(),
                   std::plus<double>());
  }
  comm_.sum(counts.data(), counts.size());
  std::vector<float> log_odds(outcomes);
  for (Index k = 0; k < outcomes; ++k) {
    log_odds[k] = static_cast<float>(std::log((counts(1, k) + 0.5) / (counts(0, k) - counts(1, k) + 0.5)));
  }
  return log_odds;
}

void BinaryObjective::differentiate(Index person, Range outcomes, float* scores) {
  static thread_local Matrix<float> labels;
  labels.resize(2, outcomes.size());
  fill_labels(*training_, person, outcomes, labels.row(0).data(), labels.row(1).data());
  auto logits = as_array(scores, outcomes.size());
  logits = labels.row(0).transpose().array() / (1 + (-logits).min(80.0F).exp()) -
           labels.row(1).transpose().array();
}

double BinaryObjective::validation_loss(const PanelScorer& score) {
  const Timed timed(Activity::loss);
  const Index people = validation_->people();
  const Index widest = std::clamp<Index>((Index{1} << 21) / std::max<Index>(1, people) * 16, 16, 256);
  std::vector<double> totals(2);
  Matrix<float> logits;
  for_blocks(validation_->outcomes(), widest, [&](Range outcomes) {
    std::vector<Index> panel(outcomes.size());
    std::iota(panel.begin(), panel.end(), outcomes.begin);
    logits.resize(people, round_up(outcomes.size(), 16));
    score(panel, logits.data(), logits.cols());
    Eigen::ArrayXf known = Eigen::ArrayXf::Zero(logits.cols());
    Eigen::ArrayXf events = known;
    for (Index person = 0; person < people; ++person) {
      fill_labels(*validation_, person, outcomes, known.data(), events.data());
      const auto z = as_array(&logits(person, 0), logits.cols());
      totals[0] += (known * (z.max(0.0F) + (-z.abs()).exp().log1p()) - events * z).sum();
      totals[1] += known.sum();
    }
  });
  comm_.sum(totals);
  return totals[0] / std::max(1.0, totals[1]);
}

}  // namespace pansurv
