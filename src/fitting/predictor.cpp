#include "fitting/predictor.hpp"

namespace pansurv {

Predictor::Predictor(const Model& model, std::vector<FitResult> replicates, Index outcomes,
                     const FeatureSources& sources)
    : outcomes_(outcomes) {
  for (FitResult& replicate : replicates) {
    if (replicate.has_preprocessing()) {
      const Archive preprocessing = replicate.take_preprocessing();
      earlier_models_ = models_feeding(preprocessing);
      sources_.push_back(sources(earlier_models_, static_cast<int>(scorers_.size())));
      encoders_.emplace_back(preprocessing, *sources_.back());
    }
    scorers_.push_back(model.scorer(replicate.take_state()));
  }
}

Rows Predictor::complete(std::span<const Index> rows) const {
  return complete_rows(*sources_.front(), rows, encoder().columns());
}

std::vector<Matrix<double>> Predictor::score_each(std::span<const Index> rows) {
  std::vector<Matrix<double>> scores(scorers_.size());
  for (Matrix<double>& of_replicate : scores) of_replicate.resize(std::ssize(rows), outcomes_);
  Matrix<double> found;
  for (std::size_t e = 0; e < encoders_.size(); ++e) {
    const TermLayout& layout = encoders_[e].layout();
    SplitTerms terms{&layout, Matrix<double>::Zero(Scorer::block_rows, std::ssize(layout.dense)), {}};
    encoders_[e].encode_split(rows, [&](Range block, const SplitTerms& encoded) {
      for (Index i = block.begin; i < block.end; ++i) {
        terms.dense.row(terms.sparse.rows()) = encoded.dense.row(i - block.begin);
        std::ranges::copy(encoded.sparse.row(i - block.begin), std::back_inserter(terms.sparse.cells));
        terms.sparse.end_row();
        const Index filled = terms.sparse.rows();
        if (filled < Scorer::block_rows && i + 1 < std::ssize(rows)) continue;
        terms.sparse.first.resize(Scorer::block_rows + 1, std::ssize(terms.sparse.cells));
        for (std::size_t r = e; r < scorers_.size(); r += encoders_.size()) {
          scorers_[r]->score_split(terms, found);
          if (found.cols() != outcomes_)
            fail("a model gave {} scores, and has names for {}", found.cols(), outcomes_);
          scores[r].middleRows(i + 1 - filled, filled) = found.topRows(filled);
        }
        terms.sparse.clear();
      }
    });
  }
  return scores;
}

Matrix<double> Predictor::mean_of(std::vector<Matrix<double>> replicates) {
  Matrix<double> mean = std::move(replicates.front());
  for (std::size_t r = 1; r < replicates.size(); ++r) mean += replicates[r];
  mean /= static_cast<double>(replicates.size());
  return mean;
}

}  // namespace pansurv
