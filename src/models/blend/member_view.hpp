#pragma once

#include "models/blend/term_basis.hpp"

namespace pansurv {

/// What one member of a blend sees of a fit.
struct MemberView {
  TermBasis basis;
  std::vector<Index> outcomes;  ///< that it learns, ascending

  /// All the terms and outcomes, as they are.
  static MemberView whole(const FitJob& job);
  /// The same with normal scores in place of terms with long tails, unless some terms are sparse. Collective.
  static MemberView without_long_tails(const FitJob& job);
  static MemberView from(const Archive& stored) {
    return {TermBasis(stored.under("basis")), stored.get<Index>("outcomes")};
  }
  Archive archive() const;
  bool is_whole(Index terms, Index all_outcomes) const {
    return std::ssize(outcomes) == all_outcomes && basis.is_identity(terms);
  }
  /// Calls `fit` with a job that has the basis for its terms, and those outcomes alone.
  Archive fit_through(const FitJob& job, const std::function<Archive(const FitJob&)>& fit) const;
};

/// Makes a scorer of the fit's terms and all its `outcomes` from one that was fitted through a view. The
/// outcomes outside the view are NaN.
std::unique_ptr<Scorer> view_scorer(MemberView view, std::unique_ptr<Scorer> member, Index outcomes);

}  // namespace pansurv
