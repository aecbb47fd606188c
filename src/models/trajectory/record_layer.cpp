#include "models/trajectory/record_layer.hpp"

#include <algorithm>

namespace pansurv {

RecordLayer::RecordLayer(WeightLayout& layout, std::vector<DatedTermRole> roles, Index embedding,
                         Index factors, Index outcomes)
    : roles_(std::move(roles)),
      kinds_(kinds_among(roles_)),
      factors_(factors),
      embeddings_(layout, std::ssize(roles_) + kinds_, embedding, BlockRole::inner),
      by_factor_(factors, outcomes) {}

Index RecordLayer::kinds_among(const std::vector<DatedTermRole>& roles) {
  return roles.empty() ? 0 : std::ranges::max(roles, {}, &DatedTermRole::kind).kind + 1;
}

void RecordLayer::forward(const WorkingWeights& weights, const WeightLayout::Block& loadings,
                          const SparseInputs& dated, Matrix<float>& sums) {
  for (Index f = 0; f < factors_; ++f) {
    const Index first = loadings.offset + f * loadings.columns;
    weights.matrices.load(0, {first, first + by_factor_.cols()}, &by_factor_(f, 0));
  }
  by_outcome_ = DatedTermRole::weight_of_loadings * by_factor_.transpose();
  std::vector<float> of_kind(kinds_);
  inputs_.clear();
  for (Index i = 0; i < dated.rows(); ++i) {
    sums.row(i).segment(embedding(), kinds_ * factors_).setZero();
    for (const SparseValue& entry : dated.of(i)) {
      const DatedTermRole& role = roles_[entry.input];
      inputs_.values.push_back({entry.input, role.own_weight * entry.value});
      if (role.kind >= 0) of_kind[role.kind] += entry.value;
      if (role.outcome >= 0)
        sums.row(i).segment(first_of(role), factors_) += entry.value * by_outcome_.row(role.outcome);
    }
    for (int kind = 0; kind < kinds_; ++kind)
      inputs_.values.push_back({static_cast<int>(roles_.size()) + kind,
                                DatedTermRole::weight_of_shared * std::exchange(of_kind[kind], 0)});
    inputs_.end_row();
  }
  embeddings_.forward(weights, inputs_, sums);
}

void RecordLayer::backward(const WeightLayout::Block& loadings, const SparseInputs& dated,
                           const Matrix<float>& deltas, WeightValues& gradient) {
  embeddings_.backward(inputs_, deltas, gradient);
  by_outcome_.setZero();
  for (Index i = 0; i < dated.rows(); ++i) {
    for (const SparseValue& entry : dated.of(i)) {
      if (const DatedTermRole& role = roles_[entry.input]; role.outcome >= 0)
        by_outcome_.row(role.outcome) += entry.value * deltas.row(i).segment(first_of(role), factors_);
    }
  }
  Matrix<float>::Map(gradient.matrices.data() + loadings.offset, factors_, loadings.columns)
      .leftCols(by_outcome_.rows()) += DatedTermRole::weight_of_loadings * by_outcome_.transpose();
}

Matrix<float> RecordLayer::plain(const WeightValues& values, const WeightLayout::Block& loadings) const {
  const auto matrix_of = [&](const WeightLayout::Block& block) {
    return Matrix<float>::Map(values.matrices.data() + block.offset, block.rows, block.columns);
  };
  const Matrix<float> embeddings = matrix_of(embeddings_.block()).leftCols(embedding());
  const Index terms = std::ssize(roles_);
  Matrix<float> whole = Matrix<float>::Zero(terms, width());
  for (Index j = 0; j < terms; ++j) {
    const DatedTermRole& role = roles_[j];
    whole.row(j).head(embedding()) = role.own_weight * embeddings.row(j);
    if (role.kind >= 0)
      whole.row(j).head(embedding()) += DatedTermRole::weight_of_shared * embeddings.row(terms + role.kind);
    for (Index f = 0; f < factors_ && role.outcome >= 0; ++f)
      whole(j, first_of(role) + f) = DatedTermRole::weight_of_loadings * matrix_of(loadings)(f, role.outcome);
  }
  return whole;
}

}  // namespace pansurv
