#include "models/blend/linear_path.hpp"

#include <algorithm>
#include <cmath>

#include "core/product.hpp"
#include "models/score_form.hpp"
#include "solvers/empirical_bayes.hpp"

namespace pansurv {
namespace {

/// In float, like the network beside it, and so twice as quick as a regression's scorer.
class LinearPathScorer : public Scorer {
 public:
  explicit LinearPathScorer(const Archive& state)
      : all_terms_(state.scalar<Index>("all_terms")),
        used_(state.get<Index>("terms")),
        weights_(state.matrix<Matrix<float>>("weights")) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    terms_.resize(terms.rows(), weights_.rows());
    for (Index i = 0; i < terms_.rows(); ++i) {
      for (Index j = 0; j < terms_.cols(); ++j) terms_(i, j) = static_cast<float>(terms(i, used_[j]));
    }
    scores_.resize(terms.rows(), weights_.cols());
    multiply(factor(terms_), factor(weights_), scores_.data());
    scores = scores_.cast<double>();
  }
  ScoreForm form() const override {
    LinearForm form{Matrix<float>::Zero(all_terms_, weights_.cols())};
    for (Index j = 0; j < weights_.rows(); ++j) form.weights.row(used_[j]) = weights_.row(j);
    return {std::move(form)};
  }

 private:
  Index all_terms_;
  std::vector<Index> used_;
  Matrix<float> weights_, terms_, scores_;
};

/// The dense terms and the commonest sparse ones, ascending. The time grows with the square of their number,
/// and the rarest have too few carriers to show their effect on any one outcome.
std::vector<Index> terms_of_linear_path(const TermLayout& layout) {
  constexpr std::size_t most_sparse = 1024;
  std::vector<Index> places = places_in({0, std::ssize(layout.sparse)}), terms = layout.dense;
  // The fewer the carriers, the nearer the usual value is to the mean.
  std::ranges::stable_sort(places, std::greater(),
                           [&](Index s) { return static_cast<float>(std::abs(layout.usual[s])); });
  places.resize(std::min(places.size(), most_sparse));
  for (const Index s : places) terms.push_back(layout.sparse[s]);
  std::ranges::sort(terms);
  return terms;
}

Matrix<float> training_values(const FitJob& job, std::span<const Index> terms) {
  if (job.encoder.layout().sparse.empty()) return job.terms_of<float>(job.training);
  Matrix<float> values;
  WholeTerms whole;
  job.comm.agree([&] {
    allocate_large(values, std::ssize(job.training.rows), std::ssize(terms));
    job.encoder.encode_split(job.training.rows, [&](Range block, const SplitTerms& split) {
      const Matrix<double>& all = whole.of(split);
      for (Index i = 0; i < block.size(); ++i) {
        for (Index j = 0; j < values.cols(); ++j)
          values(block.begin + i, j) = static_cast<float>(all(i, terms[j]));
      }
    });
  });
  return values;
}

}  // namespace

bool linear_path_is_affordable(const FitJob& job) {
  constexpr Index most_terms = 4096, most_cells = 1'000'000'000;
  const Index terms = std::ssize(terms_of_linear_path(job.encoder.layout()));
  return terms <= most_terms && job.training.people * terms <= most_cells;
}

Archive fit_linear_path(const FitJob& job, std::span<const float> variances) {
  const std::vector<Index> terms = terms_of_linear_path(job.encoder.layout());
  Design<float> design(training_values(job, terms));
  const RiskSets risk_sets(job.comm, Timeline(job.comm, job.training.follow_up, job.time.scale),
                           job.time.ties);
  Archive state;
  state.put_scalar("all_terms", job.encoder.terms());
  state.put("terms", terms);
  state.put_matrix("weights", posterior_means(design, risk_sets, variances));
  return state;
}

std::unique_ptr<Scorer> linear_path_scorer(const Archive& state) {
  return std::make_unique<LinearPathScorer>(state);
}

}  // namespace pansurv
