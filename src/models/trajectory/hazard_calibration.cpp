#include "models/trajectory/hazard_calibration.hpp"

#include <cmath>

namespace pansurv {
namespace {

/// [pieces, outcomes]
using Cells = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The log hazards are biases + slope of the piece x slope of the outcome x the network's sums.
class HazardCalibration {
 public:
  HazardCalibration(const MomentData& data, MomentLearner& learner, const WeightValues& weights,
                    const Matrix<float>& biases)
      : data_(data),
        learner_(learner),
        weights_(weights),
        biases_(biases.cast<double>()),
        of_piece_(Eigen::ArrayXd::Ones(biases.rows())),
        of_outcome_(Eigen::ArrayXd::Ones(biases.cols())),
        training_(data.training.events(data.pieces)),
        validation_(data.validation.events(data.pieces)) {}

  /// One step of Newton's method on the likelihood in which each piece and outcome has a level of its own.
  void improve_slopes() {
    const Tally tally = tally_of(data_.validation);
    const Cells mean = tally.first / tally.expected.max(1e-300);
    // An event is seen from several moments, and must count once.
    const Eigen::ArrayXd once = validation_.count / tally.events.colwise().sum().transpose().max(1e-300);
    Cells score = (tally.events_by_sum - tally.events * mean).rowwise() * once.transpose();
    const Cells information =
        (tally.events * (tally.second / tally.expected.max(1e-300) - mean.square()).max(0.0)).rowwise() *
        once.transpose();

    constexpr double doubt_of_piece = 0.25, least_slope = 0.1, greatest_slope = 2;
    for (Index p = 0; p < of_piece_.size(); ++p) {
      const double precision = 1 / (doubt_of_piece * doubt_of_piece);
      // The pieces have the same events, so none is less certain than all together.
      const double share = information.row(p).sum() / std::max(information.sum(), 1e-300);
      const double step =
          ((score.row(p).transpose() * of_outcome_).sum() - share * precision * (of_piece_[p] - 1)) /
          ((information.row(p).transpose() * of_outcome_.square()).sum() + share * precision + 1);
      const double slope = std::clamp(of_piece_[p] + step, least_slope, greatest_slope);
      score.row(p) -= (slope - of_piece_[p]) * information.row(p) * of_outcome_.transpose();
      of_piece_[p] = slope;
    }
    const Eigen::ArrayXd certainty = (information.colwise() * of_piece_.square()).colwise().sum();
    const Eigen::ArrayXd pull =
        (score.colwise() * of_piece_).colwise().sum().transpose() + certainty * (of_outcome_ - 1);
    // DerSimonian and Laird's estimate of how far the outcomes' slopes truly differ.
    const double excess = (pull.square() / certainty.max(1e-9) - (certainty > 1e-9).cast<double>()).sum();
    const double variance = std::clamp(excess / std::max(certainty.sum(), 1e-9), 0.02 * 0.02, 0.2 * 0.2);
    of_outcome_ = (1 + pull / (certainty + 1 / variance)).max(least_slope).min(greatest_slope);
  }

  void set_levels() {
    Cells observed = events_of(training_) + events_of(validation_);
    Cells unseen = expected_of(data_.validation);
    Cells expected = expected_of(data_.training) + unseen;
    const auto raise = [&](const Cells& ratios) {
      biases_ += ratios.log();
      expected *= ratios;
      unseen *= ratios;
    };
    const Index pieces = observed.rows(), outcomes = observed.cols();
    const auto ratio = [](const auto& more, const auto& fewer, double prior_events) {
      return ((more + prior_events) / (fewer + prior_events)).eval();
    };
    raise(ratio(observed.colwise().sum(), expected.colwise().sum(), 0.01).replicate(pieces, 1));
    raise(ratio(observed.rowwise().sum(), expected.rowwise().sum(), 10).replicate(1, outcomes));
    raise(ratio(observed, expected, 50));
    // The network knows which training people stayed well, and so expects too little of them.
    const double prior_events = 300 * static_cast<double>(pieces);
    biases_ += std::log((events_of(validation_).sum() + prior_events) / (unseen.sum() + prior_events));
  }

  void apply_to(HazardNetwork& network) const {
    network.biases = biases_.cast<float>();
    network.loadings.array().rowwise() *= of_outcome_.cast<float>().transpose();
    PlainLayer& last = network.layers.back();
    for (Index p = 0; p < of_piece_.size(); ++p) {
      last.weights.middleCols(p * network.factors(), network.factors()) *= static_cast<float>(of_piece_[p]);
      last.biases.segment(p * network.factors(), network.factors()) *= static_cast<float>(of_piece_[p]);
    }
    for (Index k = 0; k < network.outcomes(); ++k) {
      if (training_.count[k] == 0) network.biases.col(k).setConstant(std::numeric_limits<float>::quiet_NaN());
    }
  }

 private:
  /// Sums over the moments: of the expected events times 1, the network's sum and its square; and of the
  /// events times 1 and that sum.
  struct Tally {
    Cells expected, first, second, events, events_by_sum;
  };

  Tally tally_of(const Lives& lives) {
    const Index outcomes = biases_.cols();
    const Cells zeros = Cells::Zero(biases_.rows(), outcomes);
    Tally tally{zeros, zeros, zeros, zeros, zeros};
    const Matrix<float> biases = biases_.cast<float>();
    Matrix<float> slopes(biases_.rows(), outcomes);
    for (Index p = 0; p < slopes.rows(); ++p) slopes.row(p) = (of_piece_[p] * of_outcome_).cast<float>();
    learner_.for_fixed_moments(lives, weights_, [&](const MomentLearner::Seen& seen) {
      const float *const bias = &biases(seen.piece, 0), *const slope = &slopes(seen.piece, 0);
      double *const expected = &tally.expected(seen.piece, 0), *const first = &tally.first(seen.piece, 0),
                    *const second = &tally.second(seen.piece, 0);
#pragma omp simd
      for (Index k = 0; k < outcomes; ++k) {
        const double events = expected_events(bias[k] + slope[k] * seen.sums[k], seen.exposures[k]);
        expected[k] += events;
        first[k] += events * seen.sums[k];
        second[k] += events * seen.sums[k] * seen.sums[k];
      }
      for (const OwnExposure& exception : seen.exceptions) {
        tally.events(seen.piece, exception.outcome) += exception.events;
        tally.events_by_sum(seen.piece, exception.outcome) += exception.events * seen.sums[exception.outcome];
      }
    });
    for (Cells* cells : {&tally.expected, &tally.first, &tally.second, &tally.events, &tally.events_by_sum})
      data_.comm.sum(cells->data(), cells->size());
    return tally;
  }

  /// In these two, an event counts at most once in each piece. The observed ones need no drawn moments.
  Cells events_of(const Lives::Events& events) const {
    Cells cells = events.years_in_sight;
    for (Index p = 0; p < cells.rows(); ++p) cells.row(p) /= data_.pieces.length(p);
    return cells;
  }
  Cells expected_of(const Lives& lives) {
    Cells cells = tally_of(lives).expected;
    for (Index p = 0; p < cells.rows(); ++p)
      cells.row(p) *= lives.slot_years() / (data_.pieces.weight(p) * data_.pieces.length(p));
    return cells;
  }

  const MomentData& data_;
  MomentLearner& learner_;
  const WeightValues& weights_;
  Cells biases_;
  Eigen::ArrayXd of_piece_, of_outcome_;
  Lives::Events training_, validation_;
};

}  // namespace

void calibrate_hazards(const MomentData& data, MomentLearner& learner, const WeightValues& weights,
                       HazardNetwork& network) {
  HazardCalibration calibration(data, learner, weights, network.biases);
  for (int step = 0; step < 2; ++step) calibration.improve_slopes();
  calibration.set_levels();
  calibration.apply_to(network);
}

}  // namespace pansurv
