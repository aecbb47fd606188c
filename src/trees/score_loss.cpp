#include "trees/score_loss.hpp"

#include "survival/event_hazards.hpp"

namespace pansurv {
namespace {

/// Beyond these hazard ratios, sums over risk sets would lose their digits. Only separable data reach them.
constexpr float widest_log_ratio = 12;

/// CoxKernel takes a cache line of outcomes at a time, and so would cost eight times as much for one.
class OneCoxLoss : public OutcomeLoss {
 public:
  OneCoxLoss(const RiskSets& risk_sets, Index outcome, const Vector<float>& scores, int trees_per_baseline)
      : risk_sets_(&risk_sets),
        outcome_(outcome),
        trees_per_baseline_(trees_per_baseline),
        cases_(risk_sets.cases_of(outcome)),
        spans_(risk_sets.people()),
        // Whole vectors make a person's exponential the same in any place.
        expected_(Eigen::ArrayXf::Zero(round_up(risk_sets.people(), 16))),
        hazards_(Eigen::ArrayXf::Ones(expected_.size())) {
    place(risk_sets.order(outcome).by_entry, &RiskSets::EventTime::entered, &Span::first);
    place(risk_sets.order(outcome).by_exit, &RiskSets::EventTime::exited, &Span::last);
    for (const RiskSets::Exception& e : risk_sets.outcome(outcome).exceptions)
      spans_[e.person] = {e.first, e.last};
    expected_.head(scores.size()) = scores.array().min(widest_log_ratio).max(-widest_log_ratio);
    expected_ = expected_.exp();
    renew_baseline();
    subtract_events();
  }

  bool informative() const override { return risk_sets_->outcome(outcome_).events > 0; }
  bool is_relative() const override { return trees_per_baseline_ > 1; }
  double value() const override { return value_; }
  ScoreDerivatives derivatives() const override { return {slopes_.data(), expected_.data()}; }

  void add(std::span<const Leaf> leaves, const std::vector<float>& values) override {
    std::vector<float> ratios;
    for (const float value : values) ratios.push_back(std::exp(std::clamp(value, -3.0F, 3.0F)));
    const float* __restrict ratio = ratios.data();
    float* __restrict expected = expected_.data();
    for (std::size_t i = 0; i < leaves.size(); ++i) expected[i] *= ratio[leaves[i]];
    if (++trees_ % trees_per_baseline_ == 0) renew_baseline();
    subtract_events();
  }

 private:
  /// A person is at risk at the event times from `first` up to `last`.
  struct Span {
    int first = 0;
    int last = 0;
  };

  void place(const std::vector<int>& people, int RiskSets::EventTime::*position, int Span::*end) {
    const std::vector<RiskSets::EventTime>& times = risk_sets_->outcome(outcome_).times;
    int next = 0;
    for (int t = 0; t <= std::ssize(times); ++t) {
      const Index stop =
          std::min<Index>(std::ssize(people), t < std::ssize(times) ? times[t].*position : 1 << 30);
      for (; next < stop; ++next) spans_[people[next]].*end = t;
    }
  }

  void subtract_events() {
    slopes_ = expected_;
    for (const int person : cases_) slopes_[person] -= 1;
  }

  void renew_baseline() {
    const Eigen::ArrayXf ratios =
        (expected_ / hazards_.max(1e-30F)).min(std::exp(widest_log_ratio)).max(std::exp(-widest_log_ratio));
    const Index times = std::ssize(risk_sets_->outcome(outcome_).times), people = std::ssize(spans_);
    // Neighbours go to different copies, so that one addition need not wait for the last.
    constexpr Index copies = 4;
    Matrix<double> changes = Matrix<double>::Zero(times + 1, copies);
    for (Index i = 0; i < people; ++i) changes(spans_[i].last, i % copies) += ratios[i];
    for (Index i = 0; i < people && risk_sets_->delayed_entry(); ++i)
      changes(spans_[i].first, i % copies) -= ratios[i];
    std::vector<double> sums(2 * times + 1);
    double at_risk = 0;
    for (Index t = times; t > 0; --t) sums[t - 1] = at_risk += changes.row(t).sum();
    for (const int person : cases_) {
      sums[times + spans_[person].last - 1] += ratios[person];
      sums.back() += std::log(ratios[person]);
    }
    risk_sets_->comm().sum(sums);
    for (Index t = 0; t < times; ++t) sums[t] = std::max(sums[t], sums[times + t]);

    std::vector<EventHazard> until(times + 1, EventHazard{});
    value_ = find_event_hazards(*risk_sets_, outcome_, sums.data(), sums.data() + times, until.data() + 1) -
             sums.back();
    const auto hazard_of = [&](Span span) {
      return until[span.last].cumulative - until[span.first].cumulative;
    };
    for (Index i = 0; i < people; ++i) hazards_[i] = static_cast<float>(hazard_of(spans_[i]));
    for (const int i : cases_)
      hazards_[i] = static_cast<float>(hazard_of(spans_[i]) - until[spans_[i].last].tied);
    expected_ = ratios * hazards_;
  }

  const RiskSets* risk_sets_;
  Index outcome_;
  int trees_per_baseline_;
  int trees_ = 0;
  double value_ = 0;  ///< when the baseline was last renewed
  std::vector<int> cases_;
  std::vector<Span> spans_;
  /// A person's expected events are their hazard ratio times the baseline hazard over their time at risk.
  Eigen::ArrayXf expected_, hazards_, slopes_;
};

class LikelihoodLoss : public OutcomeLoss {
 public:
  LikelihoodLoss(Communicator comm, Likelihood likelihood, double gamma, std::optional<double> start)
      : comm_(std::move(comm)),
        likelihood_(std::move(likelihood)),
        gamma_(gamma),
        best_(likelihood_.start(comm_, 0, gamma)),
        // Rounding makes it the same on any number of ranks.
        start_(start.value_or(std::round((best_.score / gamma - best_.shape.centre) * 0x1p20) * 0x1p-20)),
        scores_(likelihood_.people()),
        slopes_(scores_.size()),
        curvatures_(scores_.size()) {
    evaluate();
  }

  bool informative() const override {
    return best_.cases > 0 && (likelihood_.of_time() || best_.controls > 0);
  }
  double start() const override { return start_; }
  bool is_relative() const override { return false; }
  double value() const override { return value_; }
  ScoreDerivatives derivatives() const override { return {slopes_.data(), curvatures_.data()}; }
  void add(std::span<const Leaf> leaves, const std::vector<float>& values) override {
    for (std::size_t i = 0; i < leaves.size(); ++i) scores_[i] += values[leaves[i]];
    evaluate();
  }

 private:
  void evaluate() {
    double loss = 0;
    for_blocks(likelihood_.people(), Likelihood::block_rows, [&](Range people) {
      const auto block = as_array(&scores_[people.begin], people.size()).cast<double>();
      const Likelihood::Terms terms = likelihood_.at(0, people.begin, gamma_ * (block + start_), {gamma_, 0});
      loss += terms.loss;
      // A Weibull's derivatives can outgrow a float.
      constexpr double most = 1e15;
#pragma omp simd
      for (Index i = 0; i < people.size(); ++i) {
        const double slope = gamma_ * terms.by_score[i],
                     curvature = gamma_ * gamma_ * terms.by_score_twice[i];
        slopes_[people.begin + i] = static_cast<float>(slope < most ? (slope > -most ? slope : -most) : most);
        curvatures_[people.begin + i] =
            static_cast<float>(curvature < most ? (curvature > 0 ? curvature : 0) : most);
      }
    });
    value_ = comm_.sum_of(loss);
  }

  Communicator comm_;
  Likelihood likelihood_;
  double gamma_;
  Likelihood::Start best_;
  double start_;
  double value_ = 0;
  std::vector<float> scores_, slopes_, curvatures_;
};

}  // namespace

std::unique_ptr<OutcomeLoss> cox_loss(const RiskSets& risk_sets, Index outcome, const Vector<float>& scores,
                                      int trees_per_baseline) {
  return std::make_unique<OneCoxLoss>(risk_sets, outcome, scores, trees_per_baseline);
}

std::unique_ptr<OutcomeLoss> logistic_loss(const Communicator& comm, const FollowUp& follow_up,
                                           LabelRule rule, bool balanced, std::optional<double> start) {
  std::vector<double> weights;
  if (balanced) {
    const std::vector<Label> labels = labels_of(follow_up, rule).front();
    const auto count = [&](Label label) {
      return std::max(1.0, static_cast<double>(comm.sum_of<Index>(std::ranges::count(labels, label))));
    };
    const double controls = count(Label::control), of_case = controls / count(Label::event);
    for (const Label label : labels) weights.push_back(label == Label::event ? of_case : 1);
  }
  return std::make_unique<LikelihoodLoss>(comm, Likelihood(Distribution::logistic, follow_up, rule, weights),
                                          1, start);
}

std::unique_ptr<OutcomeLoss> failure_time_loss(const Communicator& comm, const FollowUp& follow_up,
                                               Distribution distribution, double scale,
                                               std::optional<double> start) {
  return std::make_unique<LikelihoodLoss>(
      comm, Likelihood(distribution, follow_up, LabelRule(std::nullopt), {}), 1 / scale, start);
}

}  // namespace pansurv
