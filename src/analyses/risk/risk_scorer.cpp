#include "analyses/risk/risk_scorer.hpp"

#include <cmath>

#include "analyses/risk/piece_hazards.hpp"
#include "analyses/risk/references.hpp"
#include "core/timing.hpp"
#include "fitting/selection.hpp"
#include "fitting/stratum_labels.hpp"
#include "models/registry.hpp"

namespace pansurv {

DeathScorer::DeathScorer(const Workspace& workspace, const Archive& stored, int fold) {
  if (stored.has("death/column")) column_ = stored.scalar<Index>("death/column");
  if (stored.has("death/state/weights"))
    auxiliary_.emplace(*make_model("cox", ""), std::vector{FitResult(stored.under("death"))}, 1,
                       stacked_sources(workspace, fold));
}

std::vector<double> DeathScorer::score(std::span<const Index> rows, const Matrix<double>& scores) {
  if (column_ < 0) return {};
  const Vector<double> column =
      auxiliary_ ? Vector<double>(auxiliary_->score(rows)) : Vector<double>(scores.col(column_));
  return {column.begin(), column.end()};
}

ScoreRows scores_with_death(Predictor& predictor, DeathScorer& death) {
  return [&predictor, &death](std::span<const Index> rows) {
    Matrix<double> scores = predictor.score(rows);
    if (!death.is_auxiliary()) return scores;
    const std::vector<double> of_death = death.score(rows, scores);
    scores.conservativeResize(Eigen::NoChange, std::max(scores.cols(), death.column() + 1));
    scores.col(death.column()) = as_array(of_death.data(), scores.rows());
    return scores;
  };
}

RiskRows::RiskRows(Index people, Index outcomes, Index horizons, bool personal)
    : risk(people * outcomes * horizons, not_a_number),
      reason(risk.size(), static_cast<std::uint8_t>(NoRisk::not_scored)) {
  if (!personal) return;
  constexpr float missing = std::numeric_limits<float>::quiet_NaN();
  relative_risk.assign(people * outcomes, missing);
  relative_absolute_risk.assign(risk.size(), missing);
  excess_absolute_risk.assign(risk.size(), missing);
  band.resize(risk.size());
  rank.resize(risk.size());
}

RiskScorer::RiskScorer(const Workspace& workspace, Archive stored, int fold,
                       const std::vector<std::string>& outcomes)
    : cohort_(&workspace.cohort),
      options_(&workspace.study.evaluate),
      hazards_(stored),
      death_(workspace, stored, fold),
      strata_columns_(stored.get<std::string>("strata_columns")),
      basis_(stored.take("basis")) {
  const auto& known_horizons = stored.get<double>("horizons");
  const std::vector<Index> places = outcomes_named(*cohort_, outcomes);
  for (Index k = 0; k < std::ssize(outcomes); ++k) {
    for (const double horizon : options_->horizons) {
      const Index h = std::ranges::find(known_horizons, horizon) - known_horizons.begin();
      cutoffs_.push_back(h < std::ssize(known_horizons)
                             ? stored.get<double>("cutoffs").at(k * known_horizons.size() + h)
                             : not_a_number);
    }
    if (places[k] < 0) continue;
    known_columns_.push_back(k);
    known_outcomes_.push_back(places[k]);
  }
}

void RiskScorer::use_model(Predictor predictor) {
  predictor_ = std::make_unique<Predictor>(std::move(predictor));
  pieces_ = std::make_shared<PieceHazards>(*predictor_);
}

Matrix<std::uint8_t> RiskScorer::who_is_at_risk(const FollowUp& follow_up) const {
  Matrix<std::uint8_t> at_risk = Matrix<std::uint8_t>::Ones(follow_up.people(), hazards_.outcomes());
  for (Index i = 0; i < follow_up.people(); ++i) {
    for (Index k = 0; k < follow_up.outcomes(); ++k)
      at_risk(i, known_columns_[k]) = std::isnan(follow_up.usual_exit(i, k)) ? 0 : 1;
    for (const Record& record : follow_up.records_of(i))
      at_risk(i, known_columns_[record.outcome]) = record.status < Status::prevalent ? 1 : 0;
  }
  return at_risk;
}

void RiskScorer::score(std::span<const Index> rows, Matrix<double> scores, std::span<const Index> places,
                       RiskRows& out) {
  const Timed timed(Activity::metrics);
  const Index outcomes = scores.cols(), horizons = std::ssize(options_->horizons), people = scores.rows();
  const FollowUp follow_up = cohort_->follow_up(rows, known_outcomes_);
  const Matrix<std::uint8_t> at_risk = who_is_at_risk(follow_up);
  const std::vector<double> of_death =
      hazards_.has_hazard_of_death() ? death_.score(rows, scores) : std::vector<double>();
  // The baseline hazard of death belongs to these scores, also where they stand in for the model's own.
  if (!of_death.empty() && death_.column() < outcomes)
    scores.col(death_.column()) = as_array(of_death.data(), people);
  Hazards::People prepared = hazards_.prepare(
      follow_up, hazards_.strata_of(stratum_labels(*cohort_, rows, strata_columns_)), of_death);
  if (hazards_.in_pieces) prepared.pieces = std::make_shared<PieceRisks>(*pieces_, pieces_->factors_of(rows));
  // Scores and risks are stored by person, so eight outcomes at a time make full use of each cache line.
  for_blocks(outcomes, 8, [&](Range some) {
    const Eigen::MatrixXd columns = scores.middleCols(some.begin, some.size());
    std::vector<std::vector<double>> risks;
    for (Index c = 0; c < some.size(); ++c) {
      std::ranges::move(hazards_.risks(prepared, some.begin + c, columns.col(c).data(), options_->horizons),
                        std::back_inserter(risks));
    }
    for (Index i = 0; i < people; ++i) {
      Index cell = (places[i] * outcomes + some.begin) * horizons;
      for (Index k = some.begin; k < some.end; ++k) {
        for (Index h = 0; h < horizons; ++h, ++cell) {
          const double risk = at_risk(i, k) != 0 ? risks[(k - some.begin) * horizons + h][i] : not_a_number;
          NoRisk reason = at_risk(i, k) != 0 ? NoRisk::has_risk : NoRisk::not_at_risk;
          if (std::isnan(risk) && at_risk(i, k) != 0)
            reason = hazards_.why_no_risk(prepared, i, k, options_->horizons[h]);
          if (reason == NoRisk::overflow && std::isnan(scores(i, k))) reason = NoRisk::not_scored;
          out.risk[cell] = risk;
          out.reason[cell] = static_cast<std::uint8_t>(reason);
        }
      }
    }
  });
  if (!options_->personal) return;
  for (Index i = 0; i < people; ++i)
    add_personal(places[i], follow_up.age[i], scores.row(i).data(), at_risk.row(i).data(), out);
}

void RiskScorer::add_personal(Index place, double age, const double* scores, const std::uint8_t* at_risk,
                              RiskRows& out) const {
  const auto& starts = basis_.get<double>("age_bands");
  const auto& mean_scores = basis_.get<double>("score");
  const auto& basis_risks = basis_.get<double>("risk");
  const auto& cuts = basis_.get<double>("cuts");
  const Index outcomes = hazards_.outcomes(), horizons = std::ssize(options_->horizons);
  const Index bands = std::ssize(starts) + 2, band = age_band_of(starts, age);
  for (Index k = 0; k < outcomes; ++k) {
    if (at_risk[k] == 0) continue;
    const ScoreRule& rule = hazards_.rules[k];
    out.relative_risk[place * outcomes + k] =
        static_cast<float>(std::exp(rule.log_ratio(scores[k]) - rule.slope * mean_scores[k * bands + band]));
  }
  std::vector<std::pair<double, Index>> order;
  for (Index h = 0; h < horizons; ++h) {
    order.clear();
    for (Index k = 0; k < outcomes; ++k) {
      const Index cell = (place * outcomes + k) * horizons + h, basis = (k * horizons + h) * bands + band;
      const double risk = out.risk[cell];
      if (std::isnan(risk)) continue;
      order.emplace_back(-risk, cell);
      if (std::isnan(basis_risks[basis])) continue;
      out.relative_absolute_risk[cell] = static_cast<float>(risk / basis_risks[basis]);
      out.excess_absolute_risk[cell] = static_cast<float>(risk - basis_risks[basis]);
      out.band[cell] = 1 + int{risk > cuts[3 * basis]} + int{risk > cuts[3 * basis + 2]};
    }
    std::ranges::sort(order);
    int rank = 0;
    for (const auto& entry : order) out.rank[entry.second] = ++rank;
  }
}

}  // namespace pansurv
