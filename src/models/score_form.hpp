#pragma once

#include <variant>

#include "neural/plain_network.hpp"
#include "trees/tree_ensemble.hpp"

namespace pansurv {

/// A weighted sum of the terms, plus a constant.
struct LinearForm {
  Matrix<float> weights;  ///< [terms, scores]; NaN for a score that was not fitted
};

/// For each score, trees on the terms as as_tree_value gives them.
struct TreeForm {
  std::vector<TreeEnsemble> ensembles;
  /// From the trees' sum to the score, but for a constant; null if they are the same.
  double (*link)(double sum) = nullptr;
  /// Trees that the scores share, and how much of each factor's sum they add to their own: [factors, scores].
  std::vector<TreeEnsemble> factors{};
  Matrix<float> loadings{};

  /// One score's own trees and its part of the shared ones.
  TreeEnsemble all_trees_of(Index score) const {
    TreeEnsemble trees = ensembles[score];
    for (Index q = 0; q < loadings.rows(); ++q) trees.append(factors[q], loadings(q, score));
    return trees;
  }
};

struct NetworkForm {
  struct Member {
    PlainNetwork network;
    std::vector<Index> scores;  ///< that its first outputs give; negative for none
  };
  std::vector<Member> members;
};

/// The terms themselves, with their gaps filled.
struct FilledForm {
  std::vector<Index> terms;  ///< of each score; negative for none
};

/// Any function of a dozen terms at the most.
struct FormulaForm {
  std::vector<Index> terms;
};

class Scorer;

/// A weighted sum of other scorers, which the scorer of this form owns.
struct BlendForm {
  std::vector<Scorer*> members;
  Matrix<float> weights;  ///< [members, scores]
};

struct MemberView;

/// Another scorer, which reads functions of single terms and gives some of the scores. The scorer of this
/// form owns both.
struct ViewForm {
  const MemberView* view;
  Scorer* member;
};

/// How a scorer gets from terms to scores, which is what attributions need.
struct ScoreForm {
  std::variant<LinearForm, TreeForm, NetworkForm, FilledForm, FormulaForm, BlendForm, ViewForm> kind;
};

}  // namespace pansurv
