#include "models/automatic/members.hpp"

#include <algorithm>

#include "models/automatic/inner_folds.hpp"
#include "models/blend/linear_path.hpp"
#include "models/networks/deepsurv.hpp"
#include "models/score_form.hpp"
#include "models/trees/tree_models.hpp"
#include "models/trees/tree_scorer.hpp"

namespace pansurv {
namespace {

MemberView linear_view(const FitJob& job, const Scorer* /*first*/) { return MemberView::whole(job); }

MemberView network_view(const FitJob& job, const Scorer* /*first*/) {
  return MemberView::without_long_tails(job);
}

MemberView additive_view(const FitJob& job, const Scorer* /*first*/) {
  return {TermBasis::of_curves(job, additive_degree), places_in(job.outcomes)};
}

/// How much a network makes of each of its inputs. It is empty for other forms, since a linear score would
/// overlook a U shape.
Eigen::ArrayXf input_sizes(const ScoreForm& form) {
  if (const auto* networks = std::get_if<NetworkForm>(&form.kind); networks && !networks->members.empty())
    return networks->members.front().network.trunk.front().weights.rowwise().squaredNorm();
  return {};
}

/// The places of the `count` largest, ascending.
template <class Sizes>
std::vector<Index> places_of_largest(const Sizes& sizes, Index count) {
  std::vector<Index> places = places_in({0, std::ssize(sizes)});
  std::ranges::stable_sort(places, std::greater(), [&](Index place) { return sizes[place]; });
  places.resize(count);
  std::ranges::sort(places);
  return places;
}

/// Each outcome's trees search every term, which could cost many times the other members. They then get the
/// terms that the network makes most of, and the outcomes with the most events.
MemberView view_of_trees(const FitJob& job, const Scorer* first) {
  constexpr Index fewest_terms = 64, fewest_pairs = 4096, most_cells = 1'000'000'000;
  const Index pairs =
      std::max(fewest_pairs, cross_fitting_is_affordable(job) ? most_cells / job.training.people : 0);
  const Eigen::ArrayXf sizes = first != nullptr ? input_sizes(first->form()) : Eigen::ArrayXf();
  if (sizes.size() != job.encoder.terms()) return MemberView::whole(job);
  const Index terms = std::min(sizes.size(), std::max(fewest_terms, pairs / job.outcomes.size()));
  std::vector<Index> events;
  for (const OutcomeCounts& counts : count_outcomes(job.comm, job.training.follow_up))
    events.push_back(counts.events);
  return {TermBasis::of_terms(places_of_largest(sizes, terms)),
          places_of_largest(events, std::min(job.outcomes.size(), pairs / terms))};
}

Archive fit_network_member(const FitJob& job, const MemberView& view) {
  const auto fit = [](const FitJob& own) {
    return DeepSurvModel(DeepSurvModel::LinearPath::no).fit(own).take("state");
  };
  return view.is_whole(job.encoder.terms(), job.outcomes.size()) ? fit(job) : view.fit_through(job, fit);
}

Archive fit_additive_member(const FitJob& job, const MemberView& view) {
  // A curve's coefficient is expected to be smaller than that of the degree before.
  std::vector<float> variances;
  for (Index j = 0; j < view.basis.inputs(); ++j)
    variances.push_back(static_cast<float>(std::pow(0.1, view.basis.degree_of(j) - 1)));
  return view.fit_through(job, [&](const FitJob& own) { return fit_linear_path(own, variances); });
}

Archive fit_trees_member(const FitJob& job, const MemberView& view) {
  return view.fit_through(job, [](const FitJob& own) { return BoostedTreesModel().fit(own).take("state"); });
}

bool is_always_affordable(const FitJob& /*job*/) { return true; }

bool curves_are_affordable(const FitJob& job) {
  constexpr Index most_terms = 500, most_cells = 100'000'000;
  return job.encoder.layout().sparse.empty() && job.encoder.terms() <= most_terms &&
         job.training.people * job.encoder.terms() <= most_cells;
}

}  // namespace

const std::vector<MemberKind>& member_kinds() {
  static const std::vector<MemberKind> kinds{
      {"network",
       {Tuning::all_outcomes},
       is_always_affordable,
       network_view,
       fit_network_member,
       [](const Archive& state) { return DeepSurvModel().scorer(state); }},
      {"linear",
       {.tuning = Tuning::none, .is_linear = true},
       linear_path_is_affordable,
       linear_view,
       [](const FitJob& job, const MemberView&) { return fit_linear_path(job); },
       linear_path_scorer},
      {"additive",
       {Tuning::none},
       curves_are_affordable,
       additive_view,
       fit_additive_member,
       linear_path_scorer},
      {"trees", {Tuning::each_outcome}, is_always_affordable, view_of_trees, fit_trees_member, tree_scorer},
  };
  return kinds;
}

}  // namespace pansurv
