#include <cmath>

#include "core/product.hpp"
#include "core/timing.hpp"
#include "survival/cox_kernel.hpp"

namespace pansurv {
namespace {

/// Sums the outer products of rows, a cache-sized block at a time.
class OuterProducts {
 public:
  explicit OuterProducts(Index columns)
      : columns_(columns),
        rows_(Matrix<double>::Zero(std::clamp<Index>(4 * columns, 96, 256), round_up(columns, 8))),
        sum_(Matrix<double>::Zero(rows_.cols(), rows_.cols())) {}

  template <class Row>
  void add(const Row& row) {
    rows_.row(filled_++).head(columns_) = row;
    if (filled_ == rows_.rows()) flush();
  }
  Matrix<double> sum() {
    flush();
    return sum_.topLeftCorner(columns_, columns_).selfadjointView<Eigen::Lower>();
  }

 private:
  /// Only the bands on and below the diagonal are multiplied out.
  void flush() {
    for_blocks(rows_.cols(), columns_ > 256 ? 64 : 16, [&](Range band) {
      const auto block = rows_.block(0, band.begin, filled_, rows_.cols() - band.begin);
      part_.resize(block.cols() * band.size());
      multiply(factor(block).transposed(), factor(block.leftCols(band.size())), part_.data());
      sum_.block(band.begin, band.begin, block.cols(), band.size()) +=
          Matrix<double>::Map(part_.data(), block.cols(), band.size());
    });
    filled_ = 0;
  }

  Index columns_;
  Matrix<double> rows_;
  Matrix<double> sum_;
  std::vector<double> part_;
  Index filled_ = 0;
};

/// For everyone in an order, how many event times have passed when their turn comes.
void count_passed(const std::vector<int>& people, const std::vector<RiskSets::EventTime>& times,
                  int RiskSets::EventTime::*position, std::vector<int>& passed) {
  int t = 0;
  for (int next = 0; next < std::ssize(people); ++next) {
    while (t < std::ssize(times) && times[t].*position <= next) ++t;
    passed[people[next]] = t;
  }
}

}  // namespace

// The Hessian is sum_i expected_i x_i x_i', less m m' for each event, where m is the mean of x over its risk
// set.
template <class T>
Matrix<double> CoxKernel<T>::information(Index lane, const T* scores, const Matrix<T>& design) const {
  const Timed timed(Activity::loss);
  const RiskSets::OfOutcome& of = outcome(lane);
  const Index times = std::ssize(of.times);
  const Hazard* hazards = hazards_.data() + first_slot_[lane];
  std::vector<int> first(risk_sets_->people());
  std::vector<int> last(risk_sets_->people());
  count_passed(order_->by_entry, of.times, &RiskSets::EventTime::entered, first);
  count_passed(order_->by_exit, of.times, &RiskSets::EventTime::exited, last);

  // Row t: the change in sum(ratio x) on going back to event time t. Row times + t: that sum over t's events.
  Matrix<double> moments = Matrix<double>::Zero(2 * times, design.cols());
  OuterProducts people(design.cols());
  std::size_t next = 0;
  for (Index i = 0; i < risk_sets_->people(); ++i) {
    RiskSets::Exception span{0, first[i], last[i], false};
    const bool exceptional = next < of.exceptions.size() && of.exceptions[next].person == i;
    if (exceptional) span = of.exceptions[next++];
    if (span.first == span.last) continue;
    const double ratio = exceptional ? exception_ratios_[lane][next - 1] : scores[i * width() + lane];
    const double before = span.first > 0 ? hazards[span.first - 1].cumulative : 0;
    const double events =
        exceptional ? expected(lane, next - 1) : ratio * (hazards[span.last - 1].cumulative - before);
    const auto x = design.row(i).template cast<double>();
    people.add(std::sqrt(std::max(events, 0.0)) * x);
    moments.row(span.last - 1) += ratio * x;
    if (span.first > 0) moments.row(span.first - 1) -= ratio * x;
    if (span.event) moments.row(times + span.last - 1) += ratio * x;
  }
  const Communicator& comm = risk_sets_->comm();
  comm.sum(moments.data(), moments.size());
  for (Index t = times - 2; t >= 0; --t) moments.row(t) += moments.row(t + 1);

  // Over the tied events, m = u S1 - v D1 with u = 1 / (S - f D) and v = f u. The Cholesky factor of the 2 x
  // 2 sum of (u, v)(u, v)' turns all of them into two rows.
  OuterProducts means(design.cols());
  const Range mine = comm.share(times);
  for (Index t = mine.begin; t < mine.end; ++t) {
    const double at_risk = sums_[first_slot_[lane] + t];
    const double tied_share = sums_[first_slot_.back() + first_slot_[lane] + t] / at_risk;
    double uu = 0;
    double uv = 0;
    double vv = 0;
    for (int l = 0; l < of.times[t].events; ++l) {
      const double f = risk_sets_->ties() == Ties::efron ? static_cast<double>(l) / of.times[t].events : 0;
      const double u = 1 / (1 - f * tied_share);
      uu += u * u;
      uv += f * u * u;
      vv += f * f * u * u;
    }
    means.add((uu * moments.row(t) - uv * moments.row(times + t)) * (1 / (std::sqrt(uu) * at_risk)));
    if (vv > 0) means.add(moments.row(times + t) * (std::sqrt(vv - uv * uv / uu) / at_risk));
  }
  Matrix<double> hessian = people.sum() - means.sum();
  comm.sum(hessian.data(), hessian.size());
  return hessian;
}

template Matrix<double> CoxKernel<double>::information(Index, const double*, const Matrix<double>&) const;

}  // namespace pansurv
