#include <cmath>

#include "analyses/description/divisions.hpp"
#include "analyses/description/findings.hpp"
#include "analyses/description/records.hpp"
#include "analyses/evaluation/cluster_variance.hpp"
#include "analyses/evaluation/study_design.hpp"
#include "analyses/evaluation/test_set.hpp"
#include "fitting/selection.hpp"
#include "metrics/incidence.hpp"
#include "metrics/intervals.hpp"
#include "survival/kaplan_meier.hpp"

namespace pansurv {
namespace {

/// Person-years, the events for each 1,000 of them, and the 95% interval. That is Garwood's exact one. With
/// sampling weights, or with clusters where that makes it wider, it is normal on the log scale, with a
/// sandwich error.
std::vector<double> rate_with_interval(const std::vector<Subject>& subjects, double years_per_tick,
                                       std::span<const double> weights, const VarianceOf& over_clusters) {
  double events = 0, years = 0, plain_years = 0;
  const auto weight_of = [&](const Subject& s) { return weights.empty() ? 1 : weights[s.person]; };
  const auto years_of = [&](const Subject& s) {
    return static_cast<double>(s.exit - s.entry) * years_per_tick;
  };
  for (const Subject& s : subjects) {
    const double weight = weight_of(s);
    events += s.ending == Ending::event ? weight : 0;
    years += weight * years_of(s);
    plain_years += years_of(s);
  }
  const double rate = events / years;
  std::array<double, 2> ends = exact_poisson_interval(count_events(subjects));
  for (double& end : ends) end /= plain_years;
  if ((!weights.empty() || over_clusters) && events > 0) {
    Matrix<double> influences(subjects.size(), 1);
    std::ranges::transform(subjects, influences.data(), [&](const Subject& s) {
      return weight_of(s) * ((s.ending == Ending::event ? 1 : 0) - rate * years_of(s)) / events;
    });
    const double variance = over_clusters ? over_clusters(influences)(0, 0) : influences.squaredNorm();
    const double factor = std::exp(z_95 * std::sqrt(variance));
    if (!weights.empty() || factor * factor > ends[1] / ends[0]) ends = {rate / factor, rate * factor};
  }
  return {plain_years, 1000 * rate, 1000 * ends[0], 1000 * ends[1]};
}

class IncidenceRecords {
 public:
  /// `weights` and `clusters` are everyone's, and are empty if the study has none.
  IncidenceRecords(std::vector<double> weights, std::vector<double> clusters, std::vector<double> years)
      : weights_(std::move(weights)), clusters_(std::move(clusters)), years_(std::move(years)) {}

  /// `subjects` are everyone at risk, on `timeline`.
  void add(const Division& division, const std::string& outcome, const std::vector<Subject>& subjects,
           const Timeline& timeline, bool with_curves) {
    std::vector<std::vector<Subject>> groups(division.groups.size());
    for (const Subject& s : subjects) {
      const double group = division.group_of[s.person];
      if (!std::isnan(group) && (weights_.empty() || weights_[s.person] > 0))
        groups[static_cast<std::size_t>(group)].push_back(s);
    }
    std::vector<Tick> times;
    for (const double year : years_)
      times.push_back(std::max<Tick>(ticks_in(year * days_per_year, timeline), 1));
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const std::vector<std::string> names{division.by, division.groups[g], outcome};
      const VarianceOf over_clusters = variance_over_clusters(groups[g], clusters_);
      rates_.add(
          names, {division.sizes[g], std::ssize(groups[g]), count_events(groups[g])},
          rate_with_interval(groups[g], timeline.days_per_tick / days_per_year, weights_, over_clusters));
      if (!with_curves) continue;
      const std::vector<IncidencePoint> curve = incidence_curve(groups[g], times, weights_, over_clusters);
      std::erase_if(groups[g], [](const Subject& s) { return s.ending != Ending::event; });
      for (std::size_t t = 0; t < times.size(); ++t) {
        const Probability& incidence = curve[t].incidence;
        if (std::isnan(incidence.value)) continue;
        const Index events =
            std::ranges::count_if(groups[g], [&](const Subject& s) { return s.exit <= times[t]; });
        curves_.add(names, {division.sizes[g], curve[t].at_risk, events},
                    {years_[t], incidence.value, incidence.interval()[0], incidence.interval()[1]});
      }
    }
  }

  Archive gathered(const Communicator& comm) const {
    Archive found;
    found.insert("incidence_rates", rates_.gathered(comm));
    found.insert("cumulative_incidence", curves_.gathered(comm));
    return found;
  }

 private:
  std::vector<double> weights_, clusters_, years_;
  Records rates_{{"by", "group", "outcome"},
                 {"group_size", "people", "events"},
                 {"person_years", "rate", "lower", "upper"}};
  Records curves_{{"by", "group", "outcome"},
                  {"group_size", "at_risk", "events"},
                  {"years", "incidence", "lower", "upper"}};
};

}  // namespace

Archive incidence_by_exposure(const Workspace& workspace, const DescriptionPlan& plan) {
  const Communicator& world = workspace.world;
  const Cohort& cohort = workspace.cohort;
  const Rows everyone = places_in({0, cohort.people()});
  const std::vector<Division> divisions =
      divisions_named(workspace, plan.options.incidence, plan.section.where("incidence"));
  const std::vector<Index> outcomes = places_in({0, std::ssize(cohort.outcomes())});
  const std::vector<double> years = curve_years_of(workspace, everyone);
  std::optional<IncidenceRecords> records;
  world.agree([&] {
    records.emplace(sampling_weights_of(workspace, everyone), clusters_of(workspace, everyone), years);
    const std::vector<Index> drawn = plan.outcomes_in(cohort);
    const std::span<const Index> mine = share_of(world, outcomes);
    for_blocks(std::ssize(mine), 128, [&](Range block) {
      const std::span<const Index> some = mine.subspan(block.begin, block.size());
      const FollowUp follow_up = cohort.follow_up(everyone, some);
      const Timeline timeline(Communicator::self(), follow_up, TimeScale::followup);
      for (Index k = 0; k < block.size(); ++k) {
        std::vector<Subject> subjects = subjects_at_risk(timeline, k);
        if (workspace.study.evaluate.death == EvaluateOptions::Death::competes)
          mark_deaths(subjects, follow_up, timeline);
        for (const Division& division : divisions)
          records->add(division, cohort.outcomes()[some[k]].name, subjects, timeline,
                       std::ranges::count(drawn, some[k]) > 0);
      }
    });
  });
  return records->gathered(world);
}

}  // namespace pansurv
