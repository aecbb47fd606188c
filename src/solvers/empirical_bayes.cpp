#include "solvers/empirical_bayes.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/product.hpp"
#include "core/random.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// The standard deviations of the prior's components, in log hazard ratio.
constexpr std::array component_deviations{0.005F, 0.015F, 0.04F, 0.1F, 0.25F, 0.7F};
constexpr Index components = component_deviations.size();

/// A row for each feature or component, and a column for each of this rank's outcomes.
using ByOutcome = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// What multiplies the prior's variances for each feature: 1 for a number, and 0 for a constant. A feature of
/// two values gets the prior on the contrast between them, since a rare code's effect is not larger for
/// being rare, as it would be on the standardised scale.
Vector<float> prior_scales(const Communicator& comm, const Design<float>& design) {
  Matrix<float> extremes = Matrix<float>::Zero(2, design.features());
  for (Index i = 0; i < design.people(); ++i) {
    extremes.row(0) = extremes.row(0).cwiseMax(design.values().row(i));
    extremes.row(1) = extremes.row(1).cwiseMax(-design.values().row(i));
  }
  comm.max(extremes.data(), extremes.size());
  Vector<float> scales(design.features());
  for (Index j = 0; j < scales.size(); ++j) {
    const float range = extremes(0, j) + extremes(1, j);
    // With mean 0 and variance 1, the extremes multiply to 1 only if there are no other values.
    const bool two_valued = extremes(0, j) * extremes(1, j) < 1.001F;
    scales[j] = range == 0 ? 0 : (two_valued ? 4 / (range * range) : 1);
  }
  return scales;
}

/// The square roots of the Hessian's diagonal, [features, all outcomes], taken on the high side so that steps
/// do not overshoot. At the optimum the risk sets resemble the cases, among whom a rare cause is common.
Matrix<float> curvature_roots(const Communicator& comm, const Design<float>& design,
                              const RiskSets& risk_sets, std::span<const Index> outcomes) {
  const Index p = design.features();
  Matrix<double> sums = Matrix<double>::Zero(std::ssize(outcomes), 2 * p);
  for (Index k = 0; k < sums.rows(); ++k) {
    for (const int person : risk_sets.cases_of(outcomes[k])) {
      sums.row(k).head(p) += design.values().row(person).cast<double>();
      sums.row(k).tail(p) += design.values().row(person).cast<double>().cwiseAbs2();
    }
  }
  comm.sum(sums.data(), sums.size());
  Matrix<float> roots(p, sums.rows());
  for (Index k = 0; k < sums.rows(); ++k) {
    const auto events = static_cast<double>(risk_sets.outcome(outcomes[k]).events);
    const auto spread = sums.row(k).tail(p).array() - sums.row(k).head(p).array().square() / events;
    roots.col(k) = spread.max(events).sqrt().cast<float>().transpose();
  }
  return roots;
}

/// The share of a coefficient's information that is left once the other features, which are correlated with
/// it and uncertain too, have had their say. It is the same for all features.
///
/// With a ridge r on the others it is 1 / mean(diag((R + r)^-1)) - r, for correlations R. Lanczos's
/// recurrence from a few random vectors gives that as a continued fraction in r.
class InformationLeft {
 public:
  InformationLeft(const Matrix<float>& correlations, const Vector<float>& scales) {
    Matrix<float> now(scales.size(), 16), before = Matrix<float>::Zero(now.rows(), now.cols()), next = before;
    Random random(0, Purpose::initial_weights, 0);
    for (float& value : now.reshaped()) value = random.below(2) == 0 ? 1 : -1;
    now = scales.cwiseSign().asDiagonal() * now;
    for (float length = now.norm(); length > 1e-2F && diagonal_.size() < 12; length = now.norm()) {
      beside_.push_back(length);
      now /= length;
      multiply(factor(correlations), factor(now), next.data());
      diagonal_.push_back(next.cwiseProduct(now).sum());
      next -= diagonal_.back() * now + length * before;
      before.swap(now);
      now.swap(next);
    }
  }

  float with_ridge(float ridge) const {
    float lost = 0;
    for (Index n = std::ssize(diagonal_) - 1; n > 0; --n)
      lost = beside_[n] * beside_[n] / std::max(1e-6F, diagonal_[n] + ridge - lost);
    // A few collinear features must not make all the others look uncertain.
    return std::max(0.25F, 1 - lost);
  }

 private:
  std::vector<float> diagonal_, beside_;
};

/// The posterior of this rank's outcomes, and the prior that all ranks share. The loss is taken as quadratic
/// about `centre`, with the features' correlations scaled by each outcome's `roots` as its Hessian.
///
/// Plain mean field takes the other coefficients as known, and so mistakes many small effects of correlated
/// features for a few large ones. InformationLeft corrects that.
class MeanField {
 public:
  MeanField(Communicator comm, Matrix<float> correlations, Vector<float> scales, ByOutcome curvature_roots)
      : roots(std::move(curvature_roots)),
        centre(ByOutcome::Zero(roots.rows(), roots.cols())),
        gradient(centre),
        means(centre),
        ridges(centre),
        comm_(std::move(comm)),
        correlations_(std::move(correlations)),
        scales_(std::move(scales)),
        information_left_(correlations_, scales_),
        left_(ByOutcome::Ones(1, roots.cols())),
        feature_tilts_(ByOutcome::Ones(roots.rows(), components)),
        outcome_tilts_(ByOutcome::Ones(components, roots.cols())) {
    // To begin with, no component gives the score a variance above 0.15.
    for (Index c = 0; c < components; ++c)
      first_shares_[c] = 1 / (1 + scales_.sum() * std::pow(component_deviations[c], 2.0F) / 0.15F);
    shares_ = first_shares_ /= first_shares_.sum();
  }

  /// Updates every coefficient once, and then the prior. Collective.
  void sweep();
  /// For each outcome, v' H v / 2.
  Eigen::ArrayXf quadratic_form(const ByOutcome& v) const {
    const ByOutcome scaled = v * roots;
    ByOutcome product(v.rows(), v.cols());
    if (v.size() > 0) multiply(factor(correlations_), factor(scaled), product.data());
    return (product * scaled).colwise().sum().transpose() / 2;
  }

  ByOutcome roots, centre, gradient, means;
  /// The penalties under which a ridge regression would give the same means.
  ByOutcome ridges;

 private:
  using Shares = Eigen::Array<float, components, 1>;
  void update_feature(Index j, const float* others);

  Communicator comm_;
  Matrix<float> correlations_;
  Vector<float> scales_;
  InformationLeft information_left_;
  ByOutcome left_;       ///< one row, of InformationLeft
  ByOutcome variances_;  ///< one row: a sweep's sum of posterior variances, over those of the likelihood
  Shares first_shares_, shares_;
  ByOutcome feature_tilts_;  ///< [features, components]
  ByOutcome outcome_tilts_;
  /// Sums over a sweep of each component's posterior and prior probability, side by side or one above the
  /// other.
  ByOutcome by_feature_, by_outcome_;
  ByOutcome priors_, posteriors_, kept_, work_;
};

/// `others` is the correlations of feature j times the scaled steps from the centre.
void MeanField::update_feature(Index j, const float* others) {
  work_.resize(4, roots.cols());
  auto z = work_.row(0), precision = work_.row(1), total = work_.row(2), variance = work_.row(3);
  precision = left_ * roots.row(j).square();
  z = (precision * means.row(j) - gradient.row(j) - roots.row(j) * as_array(others, z.size()).transpose()) /
      precision.sqrt();
  // The share of the unpenalised estimate that each component would keep.
  for (Index c = 0; c < components; ++c)
    kept_.row(c) = 1 - 1 / (1 + scales_[j] * std::pow(component_deviations[c], 2.0F) * precision);
  for (Index c = 0; c < components; ++c) {
    priors_.row(c) = shares_[c] * feature_tilts_(j, c) * outcome_tilts_.row(c);
    posteriors_.row(c) = priors_.row(c) * (1 - kept_.row(c)).sqrt() *
                         (z.square() / 2 * (kept_.row(c) - kept_.row(components - 1))).max(-60.0F).exp();
  }
  for (ByOutcome* weights : {&priors_, &posteriors_}) {
    total = weights->row(0);
    for (Index c = 1; c < components; ++c) total += weights->row(c);
    for (Index c = 0; c < components; ++c) weights->row(c) /= total;
  }
  total.setConstant(1e-9F);
  for (Index c = 0; c < components; ++c) total += posteriors_.row(c) * kept_.row(c);
  variance = total;
  for (Index c = 0; c < components; ++c)
    variance += posteriors_.row(c) * ((kept_.row(c) - total) * z).square();
  variances_ += variance;
  // The coefficient's own step changes z, which the divisor allows for.
  means.row(j) += (total * z / precision.sqrt() - means.row(j)) / (1 + variance * (1 / left_ - 1));
  ridges.row(j) = precision * (1 / total - 1);
  by_feature_.row(j) << posteriors_.rowwise().sum().transpose(), priors_.rowwise().sum().transpose();
  by_outcome_.topRows(components) += posteriors_;
  by_outcome_.bottomRows(components) += priors_;
}

void MeanField::sweep() {
  const Index p = roots.rows(), outcomes = roots.cols();
  by_feature_.setZero(p, 2 * components);
  variances_.setZero(1, outcomes);
  by_outcome_.setZero(2 * components, outcomes);
  for (ByOutcome* space : {&priors_, &posteriors_, &kept_}) space->resize(components, outcomes);
  ByOutcome steps = (means - centre) * roots, others;
  // One product gives a block of features all that they need from those outside it.
  for_blocks(outcomes > 0 ? p : 0, 32, [&](Range block) {
    others.resize(block.size(), outcomes);
    multiply(factor(correlations_.middleRows(block.begin, block.size())), factor(steps), others.data());
    for (Index j = block.begin; j < block.end; ++j) {
      if (scales_[j] == 0) continue;
      update_feature(j, others.row(j - block.begin).data());
      auto change = work_.row(0);
      change = (means.row(j) - centre.row(j)) * roots.row(j) - steps.row(j);
      steps.row(j) += change;
      for (Index i = j + 1; i < block.end; ++i) others.row(i - block.begin) += correlations_(j, i) * change;
    }
  });
  comm_.sum(by_feature_.data(), by_feature_.size());
  const auto varying = static_cast<float>((scales_.array() > 0).count());
  for (Index k = 0; k < outcomes && varying > 0; ++k) {
    const float ridge = left_(k) * std::max(0.0F, varying / variances_(k) - 1);
    left_(k) = (left_(k) + information_left_.with_ridge(ridge)) / 2;
  }

  // Each factor of the prior moves by the ratio of the counts found to those expected. A tilt has a gamma
  // prior about 1, so that it needs several strong effects to go far.
  const auto tilted = [](const auto& tilts, const auto& found, const auto& expected, float firmness) {
    return ByOutcome(((found + firmness) / (expected / tilts + firmness) * tilts).sqrt());
  };
  const auto found = by_feature_.leftCols(components), expected = by_feature_.rightCols(components);
  feature_tilts_ = tilted(feature_tilts_, found, expected, 1);
  outcome_tilts_ =
      tilted(outcome_tilts_, by_outcome_.topRows(components), by_outcome_.bottomRows(components), 3);
  const Shares guess = 10 * first_shares_;
  shares_ *=
      (found.colwise().sum().transpose() + guess) / (expected.colwise().sum().transpose() + 10 * shares_);
  shares_ /= shares_.sum();
}

}  // namespace

Matrix<float> posterior_means(Design<float>& design, const RiskSets& risk_sets,
                              std::span<const float> variances) {
  const Timed timed(Activity::optimiser);
  const Communicator& comm = risk_sets.comm();
  const Index p = design.features();
  LinearCox<float> loss(design, risk_sets);
  std::vector<Index> outcomes = places_in({0, risk_sets.outcomes()});
  std::erase_if(outcomes, [&](Index k) { return loss.curvature(k) == 0; });
  const Range mine = comm.share(std::ssize(outcomes));
  Vector<float> scales = prior_scales(comm, design);
  if (!variances.empty()) scales.array() *= as_array(variances.data(), p);
  MeanField field(comm, design.covariance(comm), std::move(scales),
                  curvature_roots(comm, design, risk_sets, outcomes).middleCols(mine.begin, mine.size()));

  // Each rank proposes the next point for its own outcomes, and says whether the loss must be seen there.
  Matrix<double> trials = Matrix<double>::Zero(std::ssize(outcomes), p);
  std::vector<std::uint8_t> open(outcomes.size(), 1);
  std::vector<double> losses(mine.size(), infinity), lengths(mine.size(), 1);
  constexpr int most_passes = 12;
  for (int pass = 1; pass <= most_passes && std::ranges::count(open, 1) > 0; ++pass) {
    std::vector<Index> rows = places_in({0, trials.rows()}), asked;
    std::erase_if(rows, [&](Index k) { return open[k] == 0; });
    for (const Index k : rows) asked.push_back(outcomes[k]);
    const LinearLoss::Evaluation at =
        loss.evaluate(asked, trials(rows, Eigen::seqN(0, p)), LinearLoss::Derivatives::all);
    for (Index r = 0; r < std::ssize(rows); ++r) {
      const Index k = rows[r] - mine.begin;
      if (k < 0 || k >= mine.size()) continue;
      const Eigen::ArrayXf trial = trials.row(rows[r]).cast<float>();
      const double penalty =
          (field.ridges.col(k) * (trial.square() - field.centre.col(k).square())).sum() / 2;
      const bool better = at.loss[r] + penalty <= losses[k] && at.gradient.row(r).allFinite();
      lengths[k] = better ? std::min(1.0, 2 * lengths[k]) : 0.4 * lengths[k];
      if (!better) continue;
      losses[k] = at.loss[r];
      field.centre.col(k) = trial;
      field.gradient.col(k) = at.gradient.row(r).cast<float>();
    }
    for (int sweep = 0; sweep < (pass == 1 ? 30 : 8); ++sweep) field.sweep();

    const Eigen::ArrayXf to_gain = field.quadratic_form(field.means - field.centre);
    const Eigen::ArrayXf in_all = field.quadratic_form(field.means);
    for (Index k = 0; k < mine.size(); ++k) {
      // A step this short is taken on trust. A longer one is not taken if no pass is left to check it.
      const bool is_open = !(std::pow(lengths[k], 2) * to_gain[k] <= 0.005 * in_all[k] + 0.05);
      open[mine.begin + k] = is_open ? 1 : 0;
      trials.row(mine.begin + k) = field.centre.col(k).cast<double>();
      if (!is_open || pass < most_passes)
        trials.row(mine.begin + k) +=
            lengths[k] * (field.means - field.centre).col(k).matrix().cast<double>().transpose();
    }
    comm.gather_in_place(trials.data(), p * sizeof(double), comm.shares(trials.rows()));
    comm.gather_in_place(open.data(), 1, comm.shares(trials.rows()));
  }

  Matrix<float> means = Matrix<float>::Constant(p, risk_sets.outcomes(), not_a_number);
  for (Index k = 0; k < trials.rows(); ++k) means.col(outcomes[k]) = trials.row(k).cast<float>();
  return means;
}

}  // namespace pansurv
