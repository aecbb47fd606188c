#include "analyses/risk/slope_evidence.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "core/timing.hpp"
#include "stats/statistics.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

/// Batches of people lie this far apart on the time axis, so that no risk set spans two.
constexpr Tick ticks_per_batch = Tick{1} << 52;

ScoreScale scale_of_scores(std::vector<double> scores, bool limited) {
  std::erase_if(scores, [](double score) { return !std::isfinite(score); });
  ScoreScale scale;
  if (scores.empty()) return scale;
  if (limited) {
    const double median = quantile(scores, 0.5);
    const double spread = (quantile(scores, 0.75) - quantile(scores, 0.25)) / 1.35;
    scale.low = median - std::max(3.0, 4 * spread);
    scale.high = median + std::max(4.0, 5 * spread);
  }
  const Eigen::ArrayXd values = as_array(scores.data(), std::ssize(scores)).max(scale.low).min(scale.high);
  scale.mean = values.mean();
  scale.top = values.maxCoeff() - scale.mean;
  const double deviation = std::sqrt((values - scale.mean).square().mean());
  // A smaller deviation is rounding error in a constant score.
  scale.deviation = deviation > 1e-6 ? deviation : 0;
  return scale;
}

}  // namespace

std::vector<ScoreScale> score_scales(const Communicator& comm, const ScoreRows& score, const Rows& rows,
                                     bool limited) {
  const Rows some = evenly_thinned(rows, 2000);
  Matrix<double> mine;
  comm.agree([&] { mine = score(share_of(comm, some)); });
  const std::vector<double> all =
      comm.gather_all(std::vector<double>(mine.data(), mine.data() + mine.size()));
  const auto scores = Matrix<double>::Map(all.data(), std::ssize(some), mine.cols());
  std::vector<ScoreScale> scales;
  const Range columns = comm.share(scores.cols());
  for (Index k = columns.begin; k < columns.end; ++k)
    scales.push_back(scale_of_scores({scores.col(k).begin(), scores.col(k).end()}, limited));
  return comm.gather_all(scales);
}

SlopeEvidence::SlopeEvidence(const RiskProblem& problem) : problem_(&problem) {}

void SlopeEvidence::add(const Rows& rows, const ScoreRows& score, const std::vector<Index>& outcomes,
                        const std::vector<ScoreScale>& scales) {
  const Timed timed(Activity::metrics);
  const Communicator& comm = problem_->comm;
  std::vector<Index> columns, followed;
  for (Index c = 0; c < std::ssize(outcomes); ++c) {
    if (outcomes[c] < 0 || scales[c].deviation == 0) continue;
    columns.push_back(c);
    followed.push_back(problem_->followed[outcomes[c]]);
  }
  if (columns.empty() || rows.empty()) return;
  const RiskSample sample(*problem_, rows, followed);
  const std::vector<OutcomeCounts> counts = count_outcomes(comm, sample.follow_up);
  std::vector<double> draws;
  for (const Index row : sample.rows) draws.push_back(Random(0, Purpose::cross_fit, row, 1).uniform());

  const Tick offset = ticks_per_batch * batches_++;
  std::vector<std::vector<Person>> for_rank(comm.size());
  comm.agree([&] {
    for_blocks(sample.timeline.people(), 8 * Scorer::block_rows, [&](Range block) {
      const Matrix<double> scores = score(sample.rows.subspan(block.begin, block.size()));
      for (Index j = 0; j < std::ssize(columns); ++j) {
        if (counts[j].events == 0) continue;
        const Index c = columns[j];
        const double wanted = static_cast<double>(std::clamp<Index>(6 * counts[j].events, 1500, 8000));
        const double chance = std::min(1.0, wanted / static_cast<double>(counts[j].at_risk));
        // Shifting the draws by the golden ratio gives each outcome different controls, so that the errors of
        // sampling average out when the slopes are pooled.
        const double shift = std::fmod(static_cast<double>(followed[j]) * 0.6180339887, 1.0);
        std::vector<Subject> subjects =
            subjects_of(sample.timeline, j, block, scores.data() + c, scores.cols());
        if (problem_->subdistribution) mark_deaths(subjects, sample.follow_up, sample.timeline);
        for (const Subject& s : subjects) {
          const bool event = s.ending == Ending::event;
          const double draw = draws[s.person] + (draws[s.person] < shift ? 1 : 0) - shift;
          if ((!event && draw >= chance) || sample.weights[s.person] == 0) continue;
          const ScoreScale& scale = scales[c];
          // So wild a score comes from a mistyped value. Even at its limit it would weigh on every risk set.
          if (s.score > scale.high + (scale.high - scale.low)) continue;
          const double standard = (std::clamp(s.score, scale.low, scale.high) - scale.mean) / scale.deviation;
          for_rank[outcomes[c] % comm.size()].push_back(
              {s.entry + offset, s.exit + offset, static_cast<float>(standard),
               static_cast<float>(sample.weights[s.person] / (event ? 1 : chance)),
               static_cast<int>(outcomes[c]), s.ending});
        }
      }
    });
  });
  std::vector<Person> sent;
  std::vector<Index> offsets{0};
  for (std::vector<Person>& people : for_rank) {
    sent.insert(sent.end(), people.begin(), people.end());
    offsets.push_back(std::ssize(sent));
    people = {};
  }
  for (const Person& person : comm.exchange(sent, offsets)) arrived_[person.outcome].push_back(person);
}

SlopeEvidence::RiskSetSample::RiskSetSample(std::vector<Person> people) {
  std::vector<Tick> times, censorings;
  for (const Person& person : people) {
    if (person.ending != Ending::death)
      (person.ending == Ending::event ? times : censorings).push_back(person.exit);
  }
  sort_distinct(times);
  if (std::ranges::count(people, Ending::death, &Person::ending) > 0) std::ranges::sort(censorings);
  // In Fine and Gray's risk sets the dead stay until they would have been censored, here at the median.
  for (Person& person : people) {
    if (person.ending != Ending::death) continue;
    const auto first = std::ranges::lower_bound(censorings, person.exit);
    const auto end = std::ranges::lower_bound(censorings, round_up(person.exit, ticks_per_batch));
    if (first < end) person.exit = first[(end - first) / 2];
  }
  const std::vector<int> from = marks_below(times, people, [](const Person& p) { return p.entry + 1; });
  const std::vector<int> until = marks_below(times, people, [](const Person& p) { return p.exit + 1; });
  event_weights_.resize(times.size());
  squared_weights_.resize(times.size());
  for (std::size_t i = 0; i < people.size(); ++i) {
    const Person& person = people[i];
    if (from[i] < until[i]) people_.push_back({from[i], until[i], person.score, person.weight});
    if (person.ending != Ending::event) continue;
    const double weight = person.weight;
    event_weights_[until[i] - 1] += weight;
    squared_weights_[until[i] - 1] += weight * weight;
    event_scores_ += weight * person.score;
  }
}

SlopeEstimate SlopeEvidence::RiskSetSample::estimate_near(double slope) const {
  // The limit keeps one wild score from costing the running sums their digits.
  constexpr double most_log_ratio = 12;
  std::vector<Eigen::Array3d> changes(event_weights_.size() + 1, Eigen::Array3d::Zero());
  for (const Placed& person : people_) {
    const double score = person.score;
    const double ratio = person.weight * std::exp(std::clamp(slope * score, -most_log_ratio, most_log_ratio));
    const Eigen::Array3d moments(ratio, ratio * score, ratio * score * score);
    changes[person.from] += moments;
    changes[person.until] -= moments;
  }
  double gradient = event_scores_, information = 0, variance = 0;
  Eigen::Array3d sums = Eigen::Array3d::Zero();
  for (std::size_t t = 0; t < event_weights_.size(); ++t) {
    sums += changes[t];
    const double mean = sums[1] / sums[0], spread = std::max(0.0, sums[2] / sums[0] - mean * mean);
    gradient -= event_weights_[t] * mean;
    information += event_weights_[t] * spread;
    variance += squared_weights_[t] * spread;
  }
  if (!(variance > 0 && information * information / variance > 1e-3)) return {slope, 0};
  return {slope + gradient / information, information * information / variance};
}

std::vector<SlopeEstimate> SlopeEvidence::estimates_near(const std::vector<double>& slopes) {
  const Timed timed(Activity::metrics);
  for (auto& entry : arrived_) samples_.emplace(entry.first, std::move(entry.second));
  arrived_.clear();
  std::vector<double> found(2 * slopes.size());
  for (const auto& entry : samples_) {
    const SlopeEstimate estimate = entry.second.estimate_near(slopes[entry.first]);
    found[2 * entry.first] = estimate.value;
    found[2 * entry.first + 1] = estimate.precision;
  }
  problem_->comm.sum(found);
  std::vector<SlopeEstimate> estimates;
  for (std::size_t k = 0; k < slopes.size(); ++k) estimates.push_back({found[2 * k], found[2 * k + 1]});
  return estimates;
}

}  // namespace pansurv
