#include <cmath>

#include "analyses/description/divisions.hpp"
#include "analyses/description/findings.hpp"
#include "analyses/description/records.hpp"
#include "analyses/description/standardisation.hpp"
#include "analyses/evaluation/study_design.hpp"
#include "features/encoder.hpp"
#include "fitting/selection.hpp"
#include "metrics/incidence.hpp"
#include "solvers/sandwich.hpp"
#include "stats/gap_slopes.hpp"
#include "survival/imputation_context.hpp"

namespace pansurv {
namespace {

/// As in a scan, a gap gets its expectation given the other terms and the exposure, and an indicator.
Matrix<double> confounder_terms(const Cohort& cohort, const std::vector<Index>& columns, const Rows& rows,
                                const std::vector<int>& group_of, const std::vector<double>& weights) {
  const Communicator& self = Communicator::self();
  Archive state = Encoder::fit(self, cohort, columns, rows);
  Encoder::learn_expectations(self, state, cohort, rows, false);
  Matrix<double> own = Encoder(state, cohort).with_gaps(rows);
  if (!own.hasNaN()) return own;
  Matrix<double> filled = with_risk_set_columns(self, own, {}, group_of);
  NormalModel(self, filled, weights).fill(filled);
  const Matrix<double> indicators = gap_indicators(self, own);
  // All outcomes share these terms, so a column gets the slope that a strong effect would need.
  const GapSlopes slopes(self, own);
  const GapSlopes::Fills fills = slopes.fills_in(self, filled);
  const std::vector<Index> needed =
      slopes.needed(fills, Eigen::RowVectorXd::Ones(own.cols()), static_cast<double>(own.rows()) / 10);
  Matrix<double> terms(own.rows(), own.cols() + indicators.cols() + std::ssize(needed));
  terms.leftCols(own.cols()) = filled.leftCols(own.cols());
  terms.middleCols(own.cols(), indicators.cols()) = indicators;
  Index column = own.cols() + indicators.cols();
  for (const Index slope : needed)
    terms.col(column++) = Vector<double>::Map(slopes.term(fills, filled, slope).data(), own.rows());
  return terms;
}

/// One exposure's rows. Each group is compared with the first that has anyone in it.
class ExposureRisks {
 public:
  ExposureRisks(const Workspace& workspace, const Division& division, const std::vector<Index>& confounders)
      : workspace_(&workspace), division_(&division) {
    const Rows everyone = places_in({0, workspace.cohort.people()});
    const std::vector<double> sampling = sampling_weights_of(workspace, everyone);
    std::vector<int> group_of;
    std::vector<double> weights;
    for (const Index row : everyone) {
      if (std::isnan(division.group_of[row]) || (!sampling.empty() && sampling[row] == 0)) continue;
      rows_.push_back(row);
      group_of.push_back(static_cast<int>(division.group_of[row]));
      weights.push_back(sampling.empty() ? 1 : sampling[row]);
    }
    if (rows_.empty()) return;
    reference_ = std::ranges::min(group_of);
    std::vector<double> clusters = clusters_of(workspace, rows_);
    clusters.resize(rows_.size(), not_a_number);
    sandwich_.emplace(Communicator::self(), clusters);
    population_.emplace(StandardPopulation{
        Design<double>(confounder_terms(workspace.cohort, confounders, rows_, group_of, weights)), group_of,
        weights, static_cast<int>(division.groups.size())});
  }

  void add(std::span<const Index> outcomes, Records& records) {
    if (!population_) return;
    const Study& study = workspace_->study;
    Standardisation standard(*population_, workspace_->cohort.follow_up(rows_, outcomes), study.time.ties,
                             study.evaluate.death == EvaluateOptions::Death::competes);
    for (Index k = 0; k < std::ssize(outcomes); ++k) {
      standard.turn_to(k);
      const double widening = widening_for(standard.cases());
      for (const double horizon : study.evaluate.horizons) {
        const StandardisedRisk reference = standard.risk_in(reference_, horizon * days_per_year);
        for (int g = reference_; g < population_->groups; ++g) {
          const StandardisedRisk own =
              g == reference_ ? reference : standard.risk_in(g, horizon * days_per_year);
          std::vector<double> numbers = estimates(own, g == reference_ ? nullptr : &reference, widening);
          numbers.push_back(horizon);
          records.add({division_->by, division_->groups[g], workspace_->cohort.outcomes()[outcomes[k]].name,
                       division_->groups[reference_], note_on(own, reference, standard.adjustment())},
                      {division_->sizes[g], own.people, own.events, reference.people, reference.events},
                      numbers);
        }
      }
    }
  }

 private:
  bool has_interval(const StandardisedRisk& found) const {
    return !std::isnan(found.risk) && found.events >= workspace_->study.evaluate.min_events;
  }

  double widening_for(const std::vector<int>& cases) const {
    return has_clusters(workspace_->study)
               ? widening_for_clusters(sandwich_.value().effective_clusters(cases))
               : 1;
  }

  std::string note_on(const StandardisedRisk& own, const StandardisedRisk& reference,
                      Adjustment adjustment) const {
    if (own.people == 0) return "nobody in the group is at risk";
    if (adjustment == Adjustment::too_few_events) return "too few events to adjust for so many terms";
    if (adjustment == Adjustment::failed)
      return "a regression on the confounders failed; look for a mistyped value";
    if (std::isnan(own.risk)) return "nobody in the group was followed for so long";
    if (!has_interval(own)) return "too few events in the group for an interval";
    return has_interval(reference) ? "" : "too few events or too little follow-up in the reference group";
  }

  /// The risk, its difference from any reference's and its ratio to it, each with its interval.
  std::vector<double> estimates(const StandardisedRisk& own, const StandardisedRisk* reference,
                                double widening) const {
    const auto error_of = [&](const Vector<double>& influences) {
      return widening * std::sqrt(sandwich_.value().variance_of_sum(influences)(0, 0));
    };
    const Probability risk{own.risk, has_interval(own) ? error_of(own.influences) : not_a_number};
    std::vector<double> found{own.risk, risk.interval()[0], risk.interval()[1]};
    if (reference == nullptr) {
      found.resize(9, not_a_number);
      return found;
    }
    const double difference = own.risk - reference->risk;
    const double ratio = reference->risk > 0 ? own.risk / reference->risk : not_a_number;
    double margin = not_a_number, factor = not_a_number;
    if (has_interval(own) && has_interval(*reference)) {
      margin = z_95 * error_of(own.influences - reference->influences);
      factor = std::exp(z_95 * error_of(own.influences / own.risk - reference->influences / reference->risk));
    }
    found.insert(found.end(), {difference, difference - margin, difference + margin, ratio, ratio / factor,
                               ratio * factor});
    return found;
  }

  const Workspace* workspace_;
  const Division* division_;
  Rows rows_;
  int reference_ = 0;
  std::optional<Sandwich> sandwich_;
  std::optional<StandardPopulation> population_;  ///< absent if nobody has the exposure
};

}  // namespace

Archive standardised_risks(const Workspace& workspace, const DescriptionPlan& plan) {
  const Communicator& world = workspace.world;
  const std::vector<Index> outcomes = places_in({0, std::ssize(workspace.cohort.outcomes())});
  const std::span<const Index> mine = share_of(world, outcomes);
  Records records({"by", "group", "outcome", "reference", "note"},
                  {"group_size", "people", "events", "reference_people", "reference_events"},
                  {"risk", "lower", "upper", "difference", "difference_lower", "difference_upper", "ratio",
                   "ratio_lower", "ratio_upper", "horizon"});
  for (const Division& division :
       divisions_named(workspace, plan.options.incidence, plan.section.where("incidence"))) {
    world.agree([&] {
      if (mine.empty()) return;
      ExposureRisks risks(workspace, division, plan.confounders);
      for_blocks(std::ssize(mine), 16,
                 [&](Range block) { risks.add(mine.subspan(block.begin, block.size()), records); });
    });
  }
  return records.gathered(world);
}

}  // namespace pansurv
