#include "trees/forest_shapley.hpp"

#include <array>
#include <bit>
#include <numeric>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "core/memory.hpp"
#include "core/random.hpp"

namespace pansurv {
namespace {

constexpr Index lanes_at_once = 64;
/// Each person takes a stretch of these, so that their errors differ.
constexpr Index drawn_orders = 256;
constexpr int first_step = std::numeric_limits<std::int16_t>::min();

/// A bit for each lane in which a is less than b.
[[gnu::always_inline]] inline std::uint64_t lanes_with_less(const std::int16_t* a, const std::int16_t* b) {
  std::uint64_t bits = 0;
#ifdef __AVX2__
  const auto less = [&](int first) {
    return _mm256_cmpgt_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(b + first)),
                              _mm256_loadu_si256(reinterpret_cast<const __m256i*>(a + first)));
  };
  for (const int first : {0, 32}) {
    const __m256i bytes = _mm256_permute4x64_epi64(_mm256_packs_epi16(less(first), less(first + 16)), 0xD8);
    bits |= std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(bytes))} << first;
  }
#else
  for (int lane = 0; lane < lanes_at_once; ++lane)
    bits |= static_cast<std::uint64_t>(a[lane] < b[lane]) << lane;
#endif
  return bits;
}

/// A bit for each of 64 values that takes a split's first child.
std::uint64_t lanes_below(const TreeEnsemble& trees, const TreeEnsemble::Node& node, const float* values) {
  std::array<std::int16_t, lanes_at_once> sides{};
  if (node.rule == TreeEnsemble::plain) {
    const bool missing_is_below = node.missing == node.below;
#pragma omp simd
    for (Index l = 0; l < lanes_at_once; ++l) {
      const bool below = values[l] < node.value, above = values[l] >= node.value;
      sides[l] = (missing_is_below ? !above : below) ? -1 : 0;
    }
  } else {
    for (Index l = 0; l < lanes_at_once; ++l)
      sides[l] = trees.steps_from(node, values[l]) == node.below ? -1 : 0;
  }
  constexpr std::array<std::int16_t, lanes_at_once> zeros{};
  return lanes_with_less(sides.data(), zeros.data());
}

}  // namespace

/// Finds the forest's sum after each step of 64 lanes.
///
/// To reach a node, some features must be the person's and some the reference's. On the way from the
/// reference to the person, that holds from the last step of the first kind until the first step of the
/// second. On the way back, with the features in the same order, the kinds change places.
class ForestShapley::Walk {
 public:
  Walk(const ForestShapley& all, const Forest& forest, const float* person, Index word, Index first_order)
      : all_(&all),
        forest_(&forest),
        person_(person),
        below_(forest.below.data() + word * std::ssize(forest.players)),
        first_order_(first_order),
        width_(all.steps_.rows() + 2) {
    // It is all zeros between walks.
    thread_local std::vector<float> changes;
    changes.resize(std::max<Index>(std::ssize(changes), 2 * lanes_at_once * width_));
    changes_ = changes.data();
  }

  void add(std::uint64_t lanes, double weight, std::vector<double>& of_players) {
    Extent none;
    none.last.fill(first_step);
    none.first.fill(static_cast<Step>(first_step + width_ - 1));
    const TreeEnsemble& trees = forest_->trees;
    for (std::size_t t = 0; t < trees.roots().size(); ++t) {
      const Range next = trees.nodes_of(std::min(t + 1, trees.roots().size() - 1));
      const Index count = std::min<Index>(next.size(), 512);
      prefetch(&trees.nodes()[next.begin], count * static_cast<Index>(sizeof(TreeEnsemble::Node)));
      prefetch(&forest_->players[next.begin], count * static_cast<Index>(sizeof(int)));
      prefetch(below_ + next.begin, count * static_cast<Index>(sizeof(std::uint64_t)));
      visit(trees.roots()[t], none, none, lanes, lanes);
    }
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      share_out(lane, &changes_[lane * width_], weight, of_players);
      share_out(lane, &changes_[(lanes_at_once + lane) * width_], -weight, of_players);
    }
  }

 private:
  /// The first and the last step of some features, in each lane.
  struct alignas(64) Extent {
    std::array<Step, lanes_at_once> first, last;
  };

  /// `there` and `back` are the lanes that reach the node on each way.
  void visit(int n, const Extent& own, const Extent& others, std::uint64_t there, std::uint64_t back) {
    const TreeEnsemble::Node* nodes = forest_->trees.nodes().data();
    int steps = 0;
    std::uint64_t apart = 0;
    for (; nodes[n].feature >= 0; n += steps) {
      steps = forest_->trees.steps_from(nodes[n], person_[nodes[n].feature]);
      apart = (there | back) & (steps == nodes[n].below ? ~below_[n] : below_[n]);
      if (apart != 0) break;
    }
    if (apart == 0) {
      add_leaf(nodes[n].value, there, own, others, changes_);
      add_leaf(nodes[n].value, back, others, own, changes_ + lanes_at_once * width_);
      return;
    }
    const Step* step = &all_->steps_(forest_->players[n], first_order_);
    const std::uint64_t near_there = there & (~apart | lanes_with_less(step, others.first.data()));
    const std::uint64_t near_back = back & (~apart | lanes_with_less(others.last.data(), step));
    const std::uint64_t far_there = there & apart & lanes_with_less(own.last.data(), step);
    const std::uint64_t far_back = back & apart & lanes_with_less(step, own.first.data());
    Extent wider;
    if ((far_there | far_back) != 0) {
      widen(others, step, ~std::uint64_t{0}, wider);
      visit(n + 2 * nodes[n].below + 1 - steps, own, wider, far_there, far_back);
    }
    if ((near_there | near_back) != 0) {
      widen(own, step, apart, wider);
      visit(n + steps, wider, others, near_there, near_back);
    }
  }

  static void widen(const Extent& extent, const Step* step, std::uint64_t lanes, Extent& wider) {
    static constexpr std::array<std::uint16_t, 16> bits{1,   2,   4,    8,    16,   32,   64,    128,
                                                        256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
#pragma GCC unroll 4
    for (int part = 0; part < lanes_at_once; part += 16) {
      const auto some = static_cast<std::uint16_t>(lanes >> part);
#pragma omp simd
      for (int l = 0; l < 16; ++l) {
        const Step first = extent.first[part + l], last = extent.last[part + l], next = step[part + l];
        const Step earliest = next < first ? next : first, latest = next > last ? next : last;
        const bool widens = static_cast<std::uint16_t>(some & bits[l]) != 0;
        wider.first[part + l] = widens ? earliest : first;
        wider.last[part + l] = widens ? latest : last;
      }
    }
  }

  void add_leaf(float value, std::uint64_t lanes, const Extent& switched, const Extent& waiting,
                float* changes) const {
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = std::countr_zero(lanes);
      changes[lane * width_ + switched.last[lane] - first_step] += value;
      changes[lane * width_ + waiting.first[lane] - first_step] -= value;
    }
  }

  /// Gives each player the change in the score at its step, and clears the changes.
  void share_out(int lane, float* changes, double weight, std::vector<double>& of_players) const {
    double sum = std::exchange(changes[0], 0.0F), score = all_->link_(sum);
    for (Index place = 0; place < width_ - 2; ++place) {
      if (changes[place + 1] == 0) continue;
      sum += std::exchange(changes[place + 1], 0.0F);
      const double before = std::exchange(score, all_->link_(sum));
      of_players[all_->player_at_(first_order_ + lane, place)] += weight * (score - before);
    }
    changes[width_ - 1] = 0;
  }

  const ForestShapley* all_;
  const Forest* forest_;
  const float* person_;
  const std::uint64_t* below_;
  Index first_order_;
  Index width_;     ///< the players' steps, with one before them and one after
  float* changes_;  ///< [way, lane, step] in the forest's sum
};

ForestShapley::ForestShapley(std::vector<TreeEnsemble> forests, double (*link)(double),
                             const Matrix<float>& references)
    : link_(link), references_(references.rows()), lanes_(round_up(lanes_at_once, references_)) {
  Matrix<float> of_lanes(references.cols(), round_up(lanes_, lanes_at_once));
  for (Index lane = 0; lane < of_lanes.cols(); ++lane)
    of_lanes.col(lane) = references.row(lane % references_);
  std::vector<int> player_of(references.cols());
  Index most_players = 0;
  for (TreeEnsemble& trees : forests) {
    Forest forest{{}, trees.features(), {}, {}};
    most_players = std::max(most_players, std::ssize(forest.inputs));
    for (int player = 0; player < std::ssize(forest.inputs); ++player)
      player_of[forest.inputs[player]] = player;
    for (const TreeEnsemble::Node& node : trees.nodes())
      forest.players.push_back(player_of[std::max(0, node.feature)]);
    for (Index first = 0; first < lanes_; first += lanes_at_once) {
      for (const TreeEnsemble::Node& node : trees.nodes())
        forest.below.push_back(node.feature < 0 ? 0
                                                : lanes_below(trees, node, &of_lanes(node.feature, first)));
    }
    forest.trees = std::move(trees);
    forests_.push_back(std::move(forest));
  }
  draw_orders(most_players);
}

void ForestShapley::draw_orders(Index players) {
  constexpr Index most_players = std::numeric_limits<std::uint16_t>::max() - 1;
  if (players > most_players)
    bad_input("explain: a forest splits on {} features, and at most {} can be explained; give it fewer",
              players, most_players);
  steps_.resize(players, drawn_orders);
  player_at_.resize(drawn_orders, players);
  std::vector<int> order(players);
  std::vector<std::uint64_t> keys(players);
  for (Index o = 0; o < drawn_orders; ++o) {
    // Unlike a shuffle, sorting gives a forest's players the same order whatever other forests there are.
    Random random(0, Purpose::attribution, o);
    for (std::uint64_t& key : keys) key = random.bits();
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int player) { return keys[player]; });
    for (Index place = 0; place < players; ++place) {
      player_at_(o, place) = order[place];
      steps_(order[place], o) = static_cast<Step>(first_step + 1 + place);
    }
  }
}

void ForestShapley::add(Index forest, std::span<const float> person, std::span<const Index> references,
                        float* values, Index stride) const {
  const Forest& chosen = forests_[forest];
  std::vector<std::uint64_t> lanes(divide_up(lanes_, lanes_at_once));
  for (const Index reference : references) {
    for (Index lane = reference; lane < lanes_; lane += references_)
      lanes[lane / lanes_at_once] |= std::uint64_t{1} << lane % lanes_at_once;
  }
  // The person's values choose their orders, which are then the same on any rank.
  std::uint64_t key = 0;
  for (const int input : chosen.inputs)
    key = 31 * key + (std::isnan(person[input]) ? 1 : std::bit_cast<std::uint32_t>(person[input]));
  Random random(0, Purpose::attribution, key, 1);
  const Index ways = 2 * std::ssize(references) * (lanes_ / references_);
  std::vector<double> of_players(steps_.rows());
  for (Index word = 0; word < std::ssize(lanes); ++word) {
    const Index first_order = random.below(drawn_orders - lanes_at_once);
    if (lanes[word] != 0)
      Walk(*this, chosen, person.data(), word, first_order)
          .add(lanes[word], 1 / static_cast<double>(ways), of_players);
  }
  for (std::size_t player = 0; player < chosen.inputs.size(); ++player)
    values[chosen.inputs[player] * stride] += static_cast<float>(of_players[player]);
}

}  // namespace pansurv
