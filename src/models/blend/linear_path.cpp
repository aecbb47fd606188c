#include "models/blend/linear_path.hpp"

#include <algorithm>
#include <cmath>

#include "core/product.hpp"
#include "models/linear/gpu_terms.hpp"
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

/// The values of `terms`, which include all the dense ones, and then of their sum with the weights `in_sum`.
Matrix<float> values_and_their_sum(const FitJob& job, std::span<const Index> terms,
                                   const Vector<float>& in_sum) {
  const TermLayout& layout = job.encoder.layout();
  const Index count = std::ssize(terms);
  // Terms that are left out go to the last column, which the sum then overwrites.
  std::vector<Index> columns(layout.terms(), count);
  for (Index j = 0; j < count; ++j) columns[terms[j]] = j;
  Vector<float> usual = Vector<float>::Zero(count + 1);
  for (std::size_t s = 0; s < layout.sparse.size(); ++s)
    usual[columns[layout.sparse[s]]] = static_cast<float>(layout.usual[s]);
  Matrix<float> values;
  job.comm.agree([&] {
    allocate_large(values, std::ssize(job.training.rows), count + 1);
    job.encoder.encode_split(job.training.rows, [&](Range block, const SplitTerms& split) {
      for (Index i = 0; i < block.size(); ++i) {
        auto row = values.row(block.begin + i);
        row = usual;
        for (Index d = 0; d < split.dense.cols(); ++d)
          row[columns[layout.dense[d]]] = static_cast<float>(split.dense(i, d));
        for (const auto& cell : split.sparse.row(i))
          row[columns[layout.sparse[cell.place]]] = static_cast<float>(cell.value);
        row[count] = row.head(count).dot(in_sum);
      }
    });
  });
  return values;
}

/// Rare diagnoses mostly push one way, which a prior about zero cannot learn. So the number that a person has
/// gets a coefficient too, which is then handed back to the terms.
Matrix<float> weights_with_a_count(const FitJob& job, std::span<const Index> terms,
                                   const RiskSets& risk_sets) {
  const TermLayout& layout = job.encoder.layout();
  const Index count = std::ssize(terms);
  Vector<float> in_count = Vector<float>::Zero(count);
  for (Index s = 0; s < std::ssize(layout.sparse); ++s) {
    const auto place = std::ranges::lower_bound(terms, layout.sparse[s]);
    // The unusual value of a standardised indicator is -1 / usual.
    if (place != terms.end() && *place == layout.sparse[s])
      in_count[place - terms.begin()] =
          static_cast<float>(-layout.usual[s] / (1 + layout.usual[s] * layout.usual[s]));
  }
  Matrix<float> values = values_and_their_sum(job, terms, in_count);
  const double variance = job.comm.sum_of(values.col(count).cast<double>().squaredNorm()) /
                          static_cast<double>(job.training.people);
  const auto scale = static_cast<float>(variance > 1e-6 ? 1 / std::sqrt(variance) : 0);
  values.col(count) *= scale;
  Design<float> design(std::move(values));
  Matrix<float> weights = posterior_means(design, risk_sets);
  for (Index j = 0; j < count; ++j) weights.row(j) += scale * in_count[j] * weights.row(count);
  return weights.topRows(count);
}

}  // namespace

bool linear_path_is_affordable(const FitJob& job) {
  constexpr Index most_terms = 4096, most_cells = 1'000'000'000;
  const Index terms = std::ssize(terms_of_linear_path(job.encoder.layout()));
  return terms <= most_terms && job.training.people * terms <= most_cells;
}

void require_gpus_hold_linear_path(const FitJob& job) {
  require_gpus_hold_terms(job, std::ssize(terms_of_linear_path(job.encoder.layout())), false);
}

Archive fit_linear_path(const FitJob& job, std::span<const float> variances) {
  const std::vector<Index> terms = terms_of_linear_path(job.encoder.layout());
  const RiskSets risk_sets(job.comm, Timeline(job.comm, job.training.follow_up, job.time.scale),
                           job.time.ties);
  Archive state;
  state.put_scalar("all_terms", job.encoder.terms());
  state.put("terms", terms);
  if (job.encoder.layout().sparse.empty()) {
    Design<float> design(job.terms_of<float>(job.training));
    state.put_matrix("weights", posterior_means(design, risk_sets, variances));
  } else {
    state.put_matrix("weights", weights_with_a_count(job, terms, risk_sets));
  }
  return state;
}

std::unique_ptr<Scorer> linear_path_scorer(const Archive& state) {
  return std::make_unique<LinearPathScorer>(state);
}

}  // namespace pansurv
