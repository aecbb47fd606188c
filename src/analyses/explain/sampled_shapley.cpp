#include "analyses/explain/sampled_shapley.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "survival/ordering.hpp"

namespace pansurv {
namespace {

/// Among many players, each one's part is small, and sampling them singly would add more noise than accuracy.
Index major_players(Index players) { return players <= 12 ? players : 7; }

bool same_tree_value(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }

/// Appends one balanced tree for the sum of `trees`, which all split on `input` alone, and a stump for NaN.
void append_merged(const TreeEnsemble& trees, int input, std::vector<TreeEnsemble::Node>& nodes) {
  constexpr float endless = std::numeric_limits<float>::infinity();
  std::vector<float> starts{-endless}, row(input + 1);
  for (const TreeEnsemble::Node& node : trees.nodes()) {
    if (node.feature >= 0) starts.push_back(node.value);
  }
  sort_distinct(starts);
  const auto sum_at = [&](float value) {
    row[input] = value;
    return trees.predict(row.data());
  };
  // Node n of the new tree covers the intervals spans[n].
  std::vector<Range> spans{{0, std::ssize(starts)}};
  for (std::size_t n = 0; n < spans.size(); ++n) {
    const Range span = spans[n];
    if (span.size() == 1) {
      nodes.push_back({-1, sum_at(starts[span.begin]), 0, 0});
      continue;
    }
    const Index middle = (span.begin + span.end) / 2;
    const auto below = static_cast<int>(spans.size() - n);
    nodes.push_back({input, starts[middle], below, below});
    spans.insert(spans.end(), {{span.begin, middle}, {middle, span.end}});
  }
  const float of_missing = sum_at(std::numeric_limits<float>::quiet_NaN()) - sum_at(-endless);
  nodes.insert(nodes.end(), {{input, endless, 1, 2}, {-1, 0, 0, 0}, {-1, of_missing, 0, 0}});
}

/// The same sum from fewer trees. Trees on an earlier score often split on nothing else.
TreeEnsemble merged_by_input(const TreeEnsemble& trees) {
  std::map<int, std::vector<TreeEnsemble::Node>> by_input;  // -1 for trees of several inputs
  for (std::size_t t = 0; t < trees.roots().size(); ++t) {
    const auto first = trees.nodes().begin() + trees.roots()[t];
    const auto end =
        t + 1 < trees.roots().size() ? trees.nodes().begin() + trees.roots()[t + 1] : trees.nodes().end();
    const bool single = std::all_of(first, end, [&](const TreeEnsemble::Node& node) {
      return node.feature < 0 || (node.feature == first->feature && node.rule == TreeEnsemble::plain);
    });
    std::vector<TreeEnsemble::Node>& nodes = by_input[single ? first->feature : -1];
    nodes.insert(nodes.end(), first, end);
  }
  std::vector<TreeEnsemble::Node> nodes = std::move(by_input[-1]);
  for (auto& entry : by_input) {
    if (entry.first >= 0) append_merged(TreeEnsemble(std::move(entry.second)), entry.first, nodes);
  }
  return TreeEnsemble(std::move(nodes), trees.level_sets());
}

}  // namespace

SampledShapley::SampledShapley(const TreeEnsemble& trees, double (*link)(double))
    : trees_(merged_by_input(trees)), link_(link) {
  for (const TreeEnsemble::Node& node : trees_.nodes()) {
    if (node.feature >= 0) inputs_.push_back(node.feature);
  }
  std::ranges::sort(inputs_);
  inputs_.erase(std::unique(inputs_.begin(), inputs_.end()), inputs_.end());
}

void SampledShapley::find_players(const Game& game) {
  players_.clear();
  scores_.clear();
  Eigen::ArrayXf sizes = Eigen::ArrayXf::Zero(game.parts.cols());
  for (const int input : inputs_) {
    if (const Index owner = game.owners[input]; owner < 0) {
      scores_.push_back(input);
      sizes += game.parts.row(Game::score_input(owner)).transpose().array().abs();
    } else if (!same_tree_value(game.from[input], game.to[input])) {
      players_.push_back(owner);
    }
  }
  for (Index j = 0; j < sizes.size(); ++j) {
    if (sizes[j] > 0) players_.push_back(j);
  }
  std::ranges::sort(players_);
  players_.erase(std::unique(players_.begin(), players_.end()), players_.end());
  const Index count = std::ssize(players_);

  player_of_.assign(game.owners.size(), -1);
  for (const int input : inputs_) {
    if (game.owners[input] >= 0 && !same_tree_value(game.from[input], game.to[input])) {
      player_of_[input] =
          static_cast<int>(std::ranges::lower_bound(players_, game.owners[input]) - players_.begin());
    }
  }
  parts_.resize(count, std::ssize(scores_));
  for (Index s = 0; s < parts_.cols(); ++s) {
    for (Index p = 0; p < count; ++p)
      parts_(p, s) = game.parts(Game::score_input(game.owners[scores_[s]]), players_[p]);
  }
  order_.resize(count);
  std::iota(order_.begin(), order_.end(), 0);
  major_.assign(count, false);
  if (scores_.empty()) return;
  std::vector<int> by_size = order_;
  const auto end = by_size.begin() + major_players(count);
  std::partial_sort(by_size.begin(), end, by_size.end(), [&](int a, int b) {
    return std::pair(-sizes[players_[a]], a) < std::pair(-sizes[players_[b]], b);
  });
  for (auto player = by_size.begin(); player != end; ++player) major_[*player] = true;
}

void SampledShapley::lay_path(const Game& game) {
  const auto count = static_cast<int>(order_.size());
  path_.from = game.from.data();
  path_.to = game.to.data();
  path_.steps = count;
  path_.switches.resize(game.owners.size());
  path_.first_value.resize(game.owners.size());
  step_of_.resize(count);
  for (int i = 0; i < count; ++i) step_of_[order_[i]] = i + 1;
  for (const int input : inputs_)
    path_.switches[input] = player_of_[input] < 0 ? 0 : step_of_[player_of_[input]];
  path_.moves.clear();
  if (scores_.empty()) return;

  for (int i = 0; i < count; ++i) {
    if (major_[order_[i]] || i + 1 == count || major_[order_[i + 1]]) path_.moves.push_back(i + 1);
  }
  const Index length = std::ssize(path_.moves) + 1;
  path_.values.resize(parts_.cols() * length);
  auto values = Matrix<float>::Map(path_.values.data(), parts_.cols(), length);
  Vector<float> reached = game.from(scores_);
  values.col(0) = reached;
  for (int i = 0, move = 0; i < count; ++i) {
    reached += parts_.row(order_[i]).transpose();
    if (path_.moves[move] == i + 1) values.col(++move) = reached;
  }
  // Rounding must not leave the end on the other side of a split than the person.
  values.col(length - 1) = game.to(scores_);
  for (Index s = 0; s < parts_.cols(); ++s) {
    path_.switches[scores_[s]] = InputPath::drifts;
    path_.first_value[scores_[s]] = static_cast<int>(s * length);
  }
}

void SampledShapley::find_slopes(const std::vector<TreePaths::Change>& changes, double start) {
  slopes_.assign(path_.steps + 1, link_ == nullptr ? 1 : 0);
  if (link_ == nullptr) return;
  const auto secant = [&](double from, double rise) {
    constexpr double least_rise = 1e-9;
    if (std::abs(rise) < least_rise) rise = least_rise;
    return (link_(from + rise) - link_(from)) / rise;
  };
  for (const TreePaths::Change& change : changes) slopes_[change.step] += change.amount;
  double sum = start;
  for (double& entry : slopes_) {
    const double rise = entry;
    entry = secant(sum, rise);
    sum += rise;
  }
}

void SampledShapley::sample(const Game& game, Index pairs, Random& random) {
  const Index count = std::ssize(players_);
  found_.setZero(count);
  for (Eigen::ArrayXd* sums : {&minor_change_, &minor_rise_, &minor_distance_}) sums->setZero(parts_.cols());
  if (count == 0) return;
  // A full round of rotations puts each player in each place once. With three players that is every order.
  if (count <= 3) pairs = count == 3 ? std::min<Index>(pairs, 3) : 1;
  if (pairs > count) pairs = std::min(pairs / count, 4 * count) * count;
  const double start = link_ == nullptr ? 0 : trees_.predict(game.from.data());
  const Index length = std::min(pairs, count);
  for (Index turn = 0; turn < 2 * pairs; ++turn) {
    if (turn > 0) std::ranges::reverse(order_);
    if (turn % (2 * length) == 0) {
      random.shuffle(order_);
    } else if (turn % 2 == 0) {
      std::rotate(order_.begin(), order_.begin() + count / length, order_.end());
    }
    lay_path(game);
    const std::vector<TreePaths::Change>& changes = paths_.follow(trees_, path_);
    find_slopes(changes, start);
    const auto move_of = [&](Index s, Index move) {
      const float* values = &path_.values[path_.first_value[scores_[s]] + move];
      return values[1] - values[0];
    };
    for (const TreePaths::Change& change : changes) {
      const double amount = change.amount * slopes_[change.step];
      const int player = order_[change.step - 1];
      if (major_[player] || path_.switches[change.input] != InputPath::drifts) {
        found_[player] += amount;
        continue;
      }
      const Index s = std::ranges::lower_bound(scores_, change.input) - scores_.begin();
      const Index move = std::ranges::lower_bound(path_.moves, change.step) - path_.moves.begin();
      minor_change_[s] += amount;
      minor_rise_[s] += move_of(s, move) > 0 ? amount : -amount;
    }
    for (Index move = 0; move < std::ssize(path_.moves); ++move) {
      if (major_[order_[path_.moves[move] - 1]]) continue;
      for (Index s = 0; s < parts_.cols(); ++s) minor_distance_[s] += std::abs(move_of(s, move));
    }
  }
  const auto orders = static_cast<double>(2 * pairs);
  found_ /= orders;
  minor_change_ /= orders;
  share_among_minor_players();
}

/// A small move changes the trees' score by their mean slope along the path, on average. So minor players get
/// their parts times that slope, and share what is left by the size of their parts.
void SampledShapley::share_among_minor_players() {
  for (Index s = 0; s < parts_.cols(); ++s) {
    if (minor_distance_[s] == 0) continue;
    Eigen::ArrayXd parts = parts_.col(s).cast<double>();
    for (Index p = 0; p < parts.size(); ++p) parts[p] *= major_[p] ? 0 : 1;
    const double slope = minor_rise_[s] / minor_distance_[s], size = parts.abs().sum();
    const double left = minor_change_[s] - slope * parts.sum();
    if (size > 0) {
      found_ += slope * parts + left / size * parts.abs();
    } else {
      found_ += left / static_cast<double>(found_.size());
    }
  }
}

void SampledShapley::add_values(const Game& game, Index work, Random random, float weight, float* values,
                                Index stride) {
  find_players(game);
  const Index count = std::ssize(players_), moves = std::clamp<Index>(count, 1, 2 * major_players(count) + 1);
  const Index work_per_order = moves * (std::ssize(trees_.roots()) + 2) + count;
  sample(game, std::max<Index>(1, work / (2 * work_per_order)), random);
  for (Index p = 0; p < count; ++p) values[players_[p] * stride] += weight * static_cast<float>(found_[p]);
}

}  // namespace pansurv
