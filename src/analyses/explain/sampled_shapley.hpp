#pragma once

#include "core/random.hpp"
#include "models/score_form.hpp"
#include "trees/tree_paths.hpp"

namespace pansurv {

/// Shapley values of trees whose inputs are earlier models' scores. Features join in random orders, each
/// order with its reverse, which makes interactions of two features exact. The values always add up to the
/// difference in score.
class SampledShapley {
 public:
  /// A person against one reference.
  struct Game {
    Vector<float> from, to;  ///< the trees' inputs
    /// For each input, the feature that it switches with; or, for a score, `score_input(its row of parts)`.
    std::vector<Index> owners;
    /// [scores, features] each feature's part in the difference of each score.
    Matrix<float> parts;

    static Index score_input(Index row) { return -1 - row; }
  };

  SampledShapley(const TreeEnsemble& trees, double (*link)(double));

  /// Adds `weight` times the values to values[feature * stride], from as many orders as take about `work`
  /// steps of one tree.
  void add_values(const Game& game, Index work, Random random, float weight, float* values, Index stride);

 private:
  void find_players(const Game& game);
  void lay_path(const Game& game);
  /// Leaves the link's slope in each step in slopes_.
  void find_slopes(const std::vector<TreePaths::Change>& changes, double start);
  void sample(const Game& game, Index pairs, Random& random);
  void share_among_minor_players();

  TreeEnsemble trees_;
  double (*link_)(double);
  std::vector<int> inputs_;  ///< that the trees split on

  std::vector<Index> players_;  ///< the features that can change the score, ascending
  std::vector<int> scores_;     ///< the inputs that drift
  std::vector<int> player_of_;  ///< [input] of one that switches
  /// [players, scores_]. A major player moves the scores in a step of its own. The minor ones between two
  /// major ones move them together, so that the cost does not grow with the number of features.
  Matrix<float> parts_;
  std::vector<bool> major_;
  std::vector<int> order_, step_of_;
  InputPath path_;
  TreePaths paths_;
  std::vector<double> slopes_;

  Eigen::ArrayXd found_;  ///< [players]
  /// [scores_] sums over the minor players' joint moves: of the change in the trees' score, of that change
  /// signed like the move, and of the move's length.
  Eigen::ArrayXd minor_change_, minor_rise_, minor_distance_;
};

}  // namespace pansurv
