#include "models/trees/tree_scorer.hpp"

#include <cmath>

#include "core/product.hpp"
#include "models/score_form.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

double log_relative_risk(double excess) {
  // A floor keeps the score finite for someone whose leaves all had no events.
  constexpr double least_relative_risk = 0.01;
  return std::log(std::max(1 + excess, least_relative_risk));
}

/// [ensembles, rows]
Matrix<float> sums_of_trees(const std::vector<TreeEnsemble>& ensembles, const Matrix<float>& values) {
  Matrix<float> sums = Matrix<float>::Zero(std::ssize(ensembles), values.cols());
#pragma omp parallel for schedule(dynamic)
  for (Index e = 0; e < sums.rows(); ++e) ensembles[e].add_predictions(values, &sums(e, 0));
  return sums;
}

class TreeScorer : public Scorer {
 public:
  explicit TreeScorer(const Archive& state)
      : form_{ensembles_in(state.under("trees")),
              state.scalar<int>("excess_risk") != 0 ? log_relative_risk : nullptr},
        starts_(state.get<double>("start")) {
    if (state.has("shared/loadings")) {
      form_.factors = ensembles_in(state.under("shared/trees"));
      form_.loadings = state.matrix<Matrix<float>>("shared/loadings");
    }
    for (const std::vector<TreeEnsemble>* ensembles : {&form_.ensembles, &form_.factors}) {
      for (const TreeEnsemble& trees : *ensembles)
        std::ranges::copy(trees.features(), std::back_inserter(used_));
    }
    sort_distinct(used_);
  }

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    make_room(terms.cols(), terms.rows());
    for (const int j : used_) take(j, terms.col(j));
    score_values(terms.rows(), scores);
  }
  void score_split(const SplitTerms& terms, Matrix<double>& scores) override {
    const TermLayout& layout = *terms.layout;
    make_room(layout.terms(), terms.people());
    for (const int j : used_) {
      const Index place = std::ranges::lower_bound(layout.dense, j) - layout.dense.begin();
      if (place < std::ssize(layout.dense) && layout.dense[place] == j) {
        take(j, terms.dense.col(place));
      } else {
        values_.row(j).setConstant(as_tree_value(layout.usual[j - place]));
      }
    }
    for (Index i = 0; i < terms.people(); ++i) {
      for (const SparseCells::Cell& cell : terms.sparse.row(i))
        values_(layout.sparse[cell.place], i) = as_tree_value(cell.value);
    }
    score_values(terms.people(), scores);
  }
  ScoreForm form() const override { return {form_}; }

 private:
  void make_room(Index terms, Index people) {
    const Index padded = round_up(people, TreeEnsemble::lanes);
    if (values_.rows() != terms || values_.cols() != padded) values_.setZero(terms, padded);
  }
  void take(int term, const auto& column) {
    for (Index i = 0; i < column.size(); ++i) values_(term, i) = as_tree_value(column[i]);
  }
  void score_values(Index people, Matrix<double>& scores) const {
    Matrix<float> sums = sums_of_trees(form_.ensembles, values_);
    if (!form_.factors.empty()) {
      Matrix<float> shared(sums.rows(), sums.cols());
      multiply(factor(form_.loadings).transposed(), factor(sums_of_trees(form_.factors, values_)),
               shared.data());
      sums += shared;
    }
    scores.resize(people, sums.rows());
    for (Index i = 0; i < scores.rows(); ++i) {
      for (Index k = 0; k < scores.cols(); ++k)
        scores(i, k) = starts_[k] + (form_.link != nullptr ? form_.link(sums(k, i)) : sums(k, i));
    }
  }

  TreeForm form_;
  std::vector<double> starts_;
  std::vector<int> used_;  ///< the terms that the trees split on
  Matrix<float> values_;   ///< [terms, people]; only the rows of those are kept up to date
};

}  // namespace

std::unique_ptr<Scorer> tree_scorer(const Archive& state) { return std::make_unique<TreeScorer>(state); }

}  // namespace pansurv
