#include "metrics/concordance.hpp"

#include <bit>

#include "core/memory.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// Sums of weights by leaf. Node j of level d covers the leaves whose number, shifted by d * bits, is j.
template <int Width, class Number>
class ScoreTree {
 public:
  /// Takes the depth at which the updates and the queries together cost least.
  ScoreTree(Index leaves, Index updates, Index queries) {
    const auto leaf_bits = static_cast<int>(std::bit_width(static_cast<std::size_t>(leaves)));
    double least = infinity;
    for (int depth = 1; depth <= max_depth; ++depth) {
      const int bits = (leaf_bits + depth - 1) / depth;
      // An update reads and writes a scattered node, which costs about as much as reading three in a row.
      const double cost = depth * (3.0 * static_cast<double>(updates) +
                                   static_cast<double>(queries * std::min(leaves, Index{1} << bits)) / 2);
      if (cost < least) std::tie(least, depth_, bits_) = std::tuple(cost, depth, bits);
    }
    for (int d = 0; d < depth_; ++d) first_[d + 1] = first_[d] + (leaves >> (d * bits_)) + 1;
    nodes_.resize(first_[depth_]);
  }

  const Tally<Width, Number>& leaf(Index number) const { return nodes_[number]; }

  void add(Index leaf, const Tally<Width, Number>& weight) {
    for (int d = 0; d < depth_; ++d, leaf >>= bits_) nodes_[first_[d] + leaf] += weight;
  }

  Tally<Width, Number> sum_before(Index leaf) const {
    Tally<Width, Number> sum;
    for (int d = 0; d < depth_; ++d, leaf >>= bits_) {
      for (Index j = leaf >> bits_ << bits_; j < leaf; ++j) sum += nodes_[first_[d] + j];
    }
    return sum;
  }

 private:
  static constexpr int max_depth = 8;
  int depth_ = 1;
  int bits_ = 1;
  std::array<Index, max_depth + 1> first_{};
  std::vector<Tally<Width, Number>> nodes_;
};

}  // namespace

Concordance::Concordance(std::span<const Subject> subjects) {
  std::vector<double> event_scores;
  for (const Subject& s : subjects) {
    if (s.ending != Ending::event) continue;
    event_times_.push_back(s.exit);
    event_scores.push_back(s.score);
  }
  if (event_times_.empty()) return;
  sort_distinct(event_times_);
  sort_distinct(event_scores);
  const auto times = static_cast<int>(event_times_.size());
  leaves_ = std::ssize(event_scores) + 1;

  // A subject is a comparator at the event times from `from` up to, but without, `until`.
  std::vector<int> from = times_before_entry(event_times_, subjects);
  std::vector<int> until = marks_below(
      event_times_, subjects, [](const Subject& s) { return s.exit + Tick{s.ending != Ending::event}; });
  const std::vector<int> leaf = marks_below(event_scores, subjects, [](const Subject& s) { return s.score; });
  event_scores.push_back(not_a_number);
  const auto member = [&](Index i) {
    return Member{subjects[i].person, static_cast<unsigned>(leaf[i]),
                  subjects[i].score == event_scores[leaf[i]]};
  };

  std::vector<int> event_step(subjects.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    const bool compared = from[i] < until[i];
    event_step[i] = subjects[i].ending == Ending::event ? times - 1 - until[i] : -1;
    until[i] = compared ? times - until[i] : -1;
    from[i] = compared && from[i] > 0 ? times - from[i] : -1;
  }
  joining_ = {times, until, member};
  leaving_ = {times, from, member};
  events_ = {times, event_step, member};
}

template <int Width, class Number, class WeightsOf>
std::array<PairCounts, Width> Concordance::sweep(WeightsOf weights_of, DrawWeights sampling,
                                                 const Lanes* time_weights) const {
  ScoreTree<Width, Number> tree(leaves_, joining_.items() + leaving_.items(), events_.items());
  std::vector<Tally<Width, Number>> on_edge(leaves_);
  Tally<Width, Number> at_risk;
  const bool outgrows_cache = leaves_ * sizeof(Tally<Width, Number>) > (512 << 10);
  const auto update = [&](std::span<const Member> members, auto sign) {
    Tally<Width, Number> change;
    for (const Member& member : members) {
      const Member& ahead = (&member)[Grouped<Member>::look_ahead];
      __builtin_prefetch(weights_of(ahead.person));
      if (outgrows_cache) prefetch(&tree.leaf(ahead.leaf), sizeof(Tally<Width, Number>));
      const Tally<Width, Number> weight(weights_of(member.person),
                                        sign() * sampling.sampling<Number>(member.person));
      tree.add(member.leaf, weight);
      change += weight;
      if (member.on_edge) on_edge[member.leaf] += weight;
    }
    at_risk += change;
  };

  // Whole numbers, and so exact, unless the times or the people are weighted.
  std::array<double, Width> concordant{}, discordant{}, tied{}, unweighted;
  unweighted.fill(1);
  const Index times = events_.groups();
  for (Index step = 0; step < times; ++step) {
    update(joining_[step], std::integral_constant<int, 1>());
    update(leaving_[step], std::integral_constant<int, -1>());
    const double* const time_weight =
        time_weights ? time_weights[times - 1 - step].data() : unweighted.data();
    for (const Member& event : events_[step]) {
      const Tally<Width, Number> not_above = tree.sum_before(event.leaf + 1);
      const Tally<Width, Number>& equal = on_edge[event.leaf];
      const std::uint8_t* const copies = weights_of(event.person);
      const auto own = sampling.sampling<Number>(event.person);
#pragma omp simd
      for (int l = 0; l < Width; ++l) {
        const double weight = own * copies[l] * time_weight[l];
        concordant[l] += weight * (not_above.lane[l] - equal.lane[l]);
        discordant[l] += weight * (at_risk.lane[l] - not_above.lane[l]);
        tied[l] += weight * equal.lane[l];
      }
    }
  }
  std::array<PairCounts, Width> counts;
  for (int l = 0; l < Width; ++l) counts[l] = {concordant[l], discordant[l], tied[l]};
  return counts;
}

PairCounts Concordance::count(std::span<const double> sampling) const {
  static constexpr std::uint8_t once = 1;
  const auto copies_of = [](int) { return &once; };
  const DrawWeights weights = DrawWeights::once().sampled_with(sampling);
  return (sampling.empty() ? sweep<1, int>(copies_of, weights, nullptr)
                           : sweep<1, double>(copies_of, weights, nullptr))[0];
}

std::array<PairCounts, lanes> Concordance::count(DrawWeights weights, const Lanes* time_weights) const {
  const auto copies_of = [weights](int person) { return weights[person].data(); };
  return weights.has_sampling() ? sweep<lanes, double>(copies_of, weights, time_weights)
                                : sweep<lanes, int>(copies_of, weights, time_weights);
}

std::vector<double> harrell_c(const Communicator& comm, const Timeline& timeline, const double* scores) {
  return harrell_c(comm, timeline, scores, {std::vector<double>()}).front();
}

std::vector<std::vector<double>> harrell_c(const Communicator& comm, const Timeline& timeline,
                                           const double* scores,
                                           std::vector<std::vector<double>> weightings) {
  const Timed timed(Activity::metrics);
  const Index outcomes = timeline.outcomes();
  for (std::vector<double>& weights : weightings) weights = comm.gather_all(weights);
  const auto people_before = static_cast<int>(comm.sum_before(timeline.people()));
  std::vector<std::vector<double>> c_index(weightings.size(), std::vector<double>(outcomes));
  // In each round, every rank receives all the subjects of one outcome.
  for_blocks(outcomes, comm.size(), [&](Range round) {
    std::vector<Subject> sent;
    std::vector<Index> offsets{0};
    for (Index k = round.begin; k < round.end; ++k) {
      const std::vector<Subject> mine = subjects_of(timeline, k, scores + k, outcomes);
      sent.insert(sent.end(), mine.begin(), mine.end());
      offsets.push_back(std::ssize(sent));
    }
    offsets.resize(comm.size() + 1, offsets.back());
    for (Subject& subject : sent) subject.person += people_before;
    const std::vector<Subject> everyone = comm.exchange(sent, offsets);
    if (comm.rank() >= round.size()) return;
    const Concordance pairs(everyone);
    for (std::size_t w = 0; w < weightings.size(); ++w)
      c_index[w][round.begin + comm.rank()] = pairs.count(weightings[w]).c_index();
  });
  for (std::vector<double>& of_weighting : c_index) comm.sum(of_weighting);
  return c_index;
}

}  // namespace pansurv
