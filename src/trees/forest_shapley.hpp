#pragma once

#include <cstdint>

#include "trees/tree_ensemble.hpp"

namespace pansurv {

/// Shapley values of a function of a forest's sum, such as its logarithm, for which no exact method is quick.
///
/// The features switch from a reference's values to the person's in a random order, and again in its reverse,
/// which makes interactions of two features exact. Each such pair of orders is a lane, and 64 lanes go down a
/// tree together. The values always add up to the difference in score.
class ForestShapley {
 public:
  /// `references` is [references, inputs].
  ForestShapley(std::vector<TreeEnsemble> forests, double (*link)(double), const Matrix<float>& references);

  Index forests() const { return std::ssize(forests_); }
  /// Adds a person's mean attributions against some of the references to values[input * stride].
  void add(Index forest, std::span<const float> person, std::span<const Index> references, float* values,
           Index stride) const;

 private:
  class Walk;
  /// A place in an order, counted up from the lowest such number.
  using Step = std::int16_t;

  struct Forest {
    TreeEnsemble trees;
    std::vector<int> inputs;           ///< [player] those that the trees split on
    std::vector<int> players;          ///< [node]
    std::vector<std::uint64_t> below;  ///< [64 lanes, node] the lanes whose reference takes the first child
  };

  void draw_orders(Index players);

  std::vector<Forest> forests_;
  double (*link_)(double);
  Index references_;
  Index lanes_;            ///< lane l has reference l % references_
  Matrix<Step> steps_;     ///< [player, order]
  Matrix<int> player_at_;  ///< [order, place]
};

}  // namespace pansurv
