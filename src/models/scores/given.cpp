#include "models/scores/given.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "models/score_form.hpp"
#include "models/trees/raw_terms.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

/// Each score is log(-log(1 - r)) of a column of risks r, or NaN for a gap in it.
class GivenRiskScorer : public Scorer {
 public:
  explicit GivenRiskScorer(const Archive& state)
      : terms_(state.get<Index>("risk_terms")), whole_(state.scalar<double>("whole")) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    // A risk of 0 or 1 would have an infinite score.
    constexpr double margin = 1e-9;
    scores.resize(terms.rows(), std::ssize(terms_));
    for (Index i = 0; i < scores.rows(); ++i) {
      for (Index k = 0; k < scores.cols(); ++k)
        scores(i, k) = std::log(-std::log1p(-std::clamp(terms(i, terms_[k]) / whole_, margin, 1 - margin)));
    }
  }
  ScoreForm form() const override {
    FormulaForm form{terms_};
    sort_distinct(form.terms);
    return {std::move(form)};
  }

 private:
  std::vector<Index> terms_;
  double whole_;
};

}  // namespace

void GivenModel::declare(Keys& keys) {
  keys.add("horizon", horizon_, "Says that the column is a risk by this many years, such as another study's.")
      .above(0)
      .at_most(150)
      .unset_as("none");
  keys.add("percent", percent_, "With `horizon`: the risk is in percent.");
  risk_.declare(keys);
}

void GivenModel::adapt_terms(const TermsJob& job, Archive& preprocessing) const {
  if (horizon_) use_raw_terms(job.features.columns(), preprocessing);
}

std::unique_ptr<Scorer> GivenModel::scorer(const Archive& state) const {
  return state.has("risk_terms") ? std::make_unique<GivenRiskScorer>(state) : LinearModel::scorer(state);
}

void GivenModel::require_risks(const FitJob& job, Index term) const {
  std::array<double, 2> ends{-infinity, -infinity};  // minus the lowest, and the highest
  job.comm.agree([&] {
    job.encoder.encode(job.training.rows, [&](Range, const Matrix<double>& terms) {
      for (const double value : terms.col(term)) ends = {std::max(ends[0], -value), std::max(ends[1], value)};
    });
  });
  job.comm.max(ends.data(), 2);
  if (ends[0] > 0 || ends[1] > (percent_ ? 100 : 1)) {
    bad_input("{}: column '{}' runs from {:.3g} to {:.3g}, which no risk does; {}", job.label,
              job.encoder.names()[term], -ends[0], ends[1],
              ends[0] <= 0 && ends[1] <= 100 ? "set `percent = yes`"
                                             : "for another kind of score, remove `horizon`");
  }
}

Archive GivenModel::fit(const FitJob& job) const {
  const Encoder& encoder = job.encoder;
  std::vector<Index> numbers;
  for (Index t = 0; t < encoder.terms(); ++t) {
    const Column& column = encoder.column_of(t);
    if (!column.categorical && encoder.names()[t] == column.name) numbers.push_back(t);
  }
  Matrix<double> weights = Matrix<double>::Zero(encoder.terms(), job.outcomes.size());
  std::vector<Index> chosen;
  for (Index k = 0; k < weights.cols(); ++k) {
    const std::string outcome = lower_case(job.cohort.outcomes()[job.cohort_outcomes[k]].name);
    std::vector<Index> own;
    std::ranges::copy_if(numbers, std::back_inserter(own), [&](Index t) {
      return numbers.size() == 1 || lower_case("_" + encoder.names()[t]).ends_with("_" + outcome);
    });
    if (own.size() != 1) {
      bad_input(
          "{}: {} columns of numbers are called {} or end in _{}; give the model one column, or one for each "
          "of its `outcomes`",
          job.label, own.size(), outcome, outcome);
    }
    weights(chosen.emplace_back(own.front()), k) = 1;
  }
  Archive fit;
  if (!horizon_) {
    fit.put_matrix("state/weights", weights);
    return fit;
  }
  fit.put("state/risk_terms", chosen);
  fit.put_scalar("state/whole", percent_ ? 100.0 : 1.0);
  sort_distinct(chosen);
  constexpr std::size_t most_columns = 12;
  if (chosen.size() > most_columns)
    bad_input("{}: a model takes at most {} columns of risks; share the outcomes among several", job.label,
              most_columns);
  for (const Index term : chosen) require_risks(job, term);
  return fit;
}

}  // namespace pansurv
