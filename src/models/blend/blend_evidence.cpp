#include "models/blend/blend_evidence.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "core/timing.hpp"
#include "models/training_range.hpp"
#include "survival/ordering.hpp"
#include "survival/subjects.hpp"

namespace pansurv {
namespace {

/// One person at risk for one outcome, with the members' scores and then those of their means.
struct ScoredSubject {
  Tick entry;
  Tick exit;
  float weight;  ///< how many people this one stands for
  int outcome;
  bool event;
  std::array<float, 2 * most_members> scores;
};

/// The share of each outcome's non-cases to keep. Eight for each case hold nine tenths of the information,
/// and an outcome with many cases needs less.
std::vector<double> control_shares(const FitJob& job, const Sample& people) {
  const double fewest = std::max(400.0, 200'000 / static_cast<double>(job.outcomes.size()));
  std::vector<double> shares;
  for (const OutcomeCounts& counts : count_outcomes(job.comm, people.follow_up)) {
    const double wanted =
        std::max(fewest, static_cast<double>(std::min(8 * counts.events, counts.events + 2000)));
    shares.push_back(counts.events > 0 ? std::min(1.0, wanted / static_cast<double>(counts.at_risk)) : 0);
  }
  return shares;
}

/// Of some 50,000 training people at most, who are plenty. Collective.
TrainingRange range_in_training(const FitJob& job) {
  const Index stride = divide_up(job.training.people, 50'000),
              first = job.comm.sum_before(std::ssize(job.training.rows));
  Rows rows;
  for (Index i = round_up(first, stride) - first; i < std::ssize(job.training.rows); i += stride)
    rows.push_back(job.training.rows[i]);
  TrainingRange range(job.encoder.terms());
  job.comm.agree(
      [&] { job.encoder.encode_split(rows, [&](Range, const SplitTerms& terms) { range.add(terms); }); });
  range.join(job.comm);
  return range;
}

/// [outcome]: this rank's cases and some of its other people. Collective.
std::vector<std::vector<ScoredSubject>> scored_subjects(const FitJob& job, const Sample& people,
                                                        const std::vector<Scorer*>& scorers) {
  const Timeline timeline(job.comm, people.follow_up, job.time.scale);
  const std::vector<double> shares = control_shares(job, people);
  std::vector<std::vector<ScoredSubject>> kept(shares.size());
  const TrainingRange range = range_in_training(job);
  const TermLayout& layout = job.encoder.layout();
  SplitTerms terms{&layout, Matrix<double>::Zero(Scorer::block_rows, std::ssize(layout.dense)), {}};
  std::vector<Matrix<double>> scores(scorers.size());
  std::vector<double> draws(Scorer::block_rows);
  job.comm.agree([&] {
    for_blocks(std::ssize(people.rows), Scorer::block_rows, [&](Range block) {
      const auto rows = std::span(people.rows).subspan(block.begin, block.size());
      terms.sparse.clear();
      job.encoder.encode_split(rows, [&](Range part, const SplitTerms& encoded) {
        terms.dense.middleRows(part.begin, part.size()) = encoded.dense;
        for (Index i = 0; i < part.size(); ++i) {
          std::ranges::copy(encoded.sparse.row(i), std::back_inserter(terms.sparse.cells));
          terms.sparse.end_row();
        }
      });
      terms.sparse.first.resize(Scorer::block_rows + 1, std::ssize(terms.sparse.cells));
      terms = range.tamed(std::move(terms));
      for (std::size_t m = 0; m < scorers.size(); ++m) scorers[m]->score_split(terms, scores[m]);
      for (Index i = 0; i < block.size(); ++i)
        draws[i] = Random(job.seed, Purpose::resample, rows[i]).uniform();
      for (int k = 0; k < std::ssize(shares); ++k) {
        for (const Subject& s : subjects_of(timeline, k, block, draws.data(), 1)) {
          const bool event = s.ending == Ending::event;
          if (!event && s.score >= shares[k]) continue;
          ScoredSubject& own = kept[k].emplace_back(
              ScoredSubject{s.entry, s.exit, event ? 1 : static_cast<float>(1 / shares[k]), k, event, {}});
          for (std::size_t m = 0; m < scores.size(); ++m)
            own.scores[m] = static_cast<float>(scores[m](s.person - block.begin, k));
        }
      }
    });
  });
  return kept;
}

/// [subjects, columns], centred and with 0 for NaN. One wild score would fill its risk sets, and so
/// choose the weights by itself. Scores are therefore held to a little beyond the range of most.
Matrix<double> tamed_scores(std::span<const ScoredSubject> subjects, Index columns) {
  const Index count = std::ssize(subjects);
  Matrix<double> x = Matrix<double>::Zero(count, columns);
  std::vector<float> values(count);
  const auto ranked = [&](Index place) {
    std::ranges::nth_element(values, values.begin() + place);
    return values[place];
  };
  for (Index m = 0; m < columns; ++m) {
    for (Index i = 0; i < count; ++i) values[i] = subjects[i].scores[m];
    if (std::ranges::any_of(values, [](float score) { return std::isnan(score); })) continue;
    const float low = ranked(count / 50), high = ranked(count - 1 - count / 50);
    const float reach = std::min(20.0F, (high - low) / 2 + std::max(1.5F, (high - low) / 2));
    for (Index i = 0; i < count; ++i)
      x(i, m) = std::clamp(subjects[i].scores[m] - (low + high) / 2, -reach, reach);
  }
  return x;
}

/// Breslow's likelihood of the members' scores, expanded about equal weights.
///
/// A mean over folds has the covariance with the truth that one fold's fit has, but less variance. Its
/// variance cannot be taken from people whom most of the fits have learnt from. Its covariance with the fit
/// that has not seen them is the same number, and is not flattered.
WeightEvidence evidence_of(std::span<const ScoredSubject> subjects, Index members, bool has_means) {
  Vector<double> scored(members);
  for (Index m = 0; m < members; ++m) scored[m] = std::isnan(subjects.front().scores[m]) ? 0 : 1;
  const Vector<double> equal = scored / std::max(1.0, scored.sum());
  const Matrix<double> x = tamed_scores(subjects, has_means ? 2 * members : members);
  std::vector<Tick> times;
  for (const ScoredSubject& s : subjects) {
    if (s.event) times.push_back(s.exit);
  }
  sort_distinct(times);
  const auto times_up_to = [&](Tick tick) { return std::ranges::upper_bound(times, tick) - times.begin(); };

  // Each time's sums over its risk set, first as changes from the time before.
  Vector<double> totals = Vector<double>::Zero(std::ssize(times) + 1), events = totals;
  Matrix<double> sums = Matrix<double>::Zero(totals.size(), x.cols());
  Vector<double> expected = (x.leftCols(members) * equal).array().exp(),
                 gradient = Vector<double>::Zero(x.cols());
  std::vector<Range> spans;
  for (Index i = 0; i < x.rows(); ++i) {
    const Range span =
        spans.emplace_back(Range{times_up_to(subjects[i].entry), times_up_to(subjects[i].exit)});
    expected[i] *= subjects[i].weight;
    for (const auto& [place, ratio] :
         {std::pair(span.begin, expected[i]), std::pair(span.end, -expected[i])}) {
      totals[place] += ratio;
      sums.row(place) += ratio * x.row(i);
    }
    if (!subjects[i].event) continue;
    events[span.end - 1] += 1;
    gradient += x.row(i);
  }
  std::vector<double> hazard{0};
  Matrix<double> information = Matrix<double>::Zero(x.cols(), x.cols());
  for (Index t = 0; t < std::ssize(times); ++t) {
    hazard.push_back(hazard.back() + events[t] / totals[t]);
    information.noalias() -= events[t] / (totals[t] * totals[t]) * sums.row(t).transpose() * sums.row(t);
    totals[t + 1] += totals[t];
    sums.row(t + 1) += sums.row(t);
  }
  for (Index i = 0; i < x.rows(); ++i) expected[i] *= hazard[spans[i].end] - hazard[spans[i].begin];
  gradient -= x.transpose() * expected;
  information += x.transpose() * expected.asDiagonal() * x;

  const Matrix<double> with_means = information.topRightCorner(members, members);
  return {events.sum(), gradient.head(members) + information.topLeftCorner(members, members) * equal,
          (with_means + with_means.transpose()) / 2};
}

}  // namespace

WeightEvidence& WeightEvidence::operator+=(const WeightEvidence& more) {
  events += more.events;
  slopes += more.slopes;
  information += more.information;
  return *this;
}

std::vector<WeightEvidence> weight_evidence(const FitJob& job, const Sample& people, const Scorers& members,
                                            const Scorers& means) {
  const Timed timed(Activity::loss);
  const Communicator& comm = job.comm;
  std::vector<Scorer*> scorers;
  for (const Scorers* some : {&members, &means}) {
    for (const std::unique_ptr<Scorer>& scorer : *some) scorers.push_back(scorer.get());
  }
  std::vector<std::vector<ScoredSubject>> by_outcome = scored_subjects(job, people, scorers);

  // The ranks take the outcomes in turn.
  std::vector<ScoredSubject> subjects;
  std::vector<Index> offsets{0};
  for (int rank = 0; rank < comm.size(); ++rank) {
    for (std::size_t k = rank; k < by_outcome.size(); k += comm.size())
      std::ranges::copy(std::exchange(by_outcome[k], {}), std::back_inserter(subjects));
    offsets.push_back(std::ssize(subjects));
  }
  subjects = comm.exchange(subjects, offsets);
  for (const ScoredSubject& subject : subjects) by_outcome[subject.outcome].push_back(subject);

  const Index count = std::ssize(members);
  Matrix<double> packed = Matrix<double>::Zero(std::ssize(by_outcome), 1 + count * (1 + count));
  for (Index k = 0; k < packed.rows(); ++k) {
    if (by_outcome[k].empty()) continue;
    const WeightEvidence own = evidence_of(by_outcome[k], count, !means.empty());
    packed.row(k) << own.events, own.slopes.transpose(), own.information.reshaped().transpose();
    if (!packed.row(k).allFinite()) packed.row(k).setZero();
  }
  comm.sum(packed.data(), packed.size());
  std::vector<WeightEvidence> evidence;
  for (const auto& row : packed.rowwise()) {
    evidence.push_back({row[0], row.segment(1, count), row.tail(count * count).reshaped(count, count)});
  }
  return evidence;
}

}  // namespace pansurv
