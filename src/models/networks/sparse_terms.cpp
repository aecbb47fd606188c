#include "models/networks/sparse_terms.hpp"

namespace pansurv {
namespace {

/// Moves the first layer's rows between their two orders, and the usual values' sums into or out of it.
WeightValues rearranged(const Architecture& whole, const TermLayout& layout, WeightValues values,
                        bool splits) {
  const Index width = round_up(whole.hidden.front(), unit_padding);
  const Index whole_first = whole.input_width() * width;
  const Index split_first = split_architecture(whole, layout).input_width() * width;
  const Index of_sparse = std::ssize(layout.sparse) * width;
  const Index later = values.matrices.size() - (splits ? whole_first : split_first + of_sparse);
  Vector<float> made = Vector<float>::Zero(later + (splits ? split_first + of_sparse : whole_first));
  Vector<float>& of_whole = splits ? values.matrices : made;
  Vector<float>& of_split = splits ? made : values.matrices;
  const auto copy = [&](Index in_whole, Index in_split, Index count) {
    if (splits) {
      of_split.segment(in_split, count) = of_whole.segment(in_whole, count);
    } else {
      of_whole.segment(in_whole, count) = of_split.segment(in_split, count);
    }
  };
  for (Index d = 0; d < std::ssize(layout.dense); ++d) copy(layout.dense[d] * width, d * width, width);
  copy(whole_first, split_first, later);
  Eigen::ArrayXd usual_sums = Eigen::ArrayXd::Zero(width);
  for (Index s = 0; s < std::ssize(layout.sparse); ++s) {
    copy(layout.sparse[s] * width, split_first + later + s * width, width);
    usual_sums += layout.usual[s] * as_array(&of_whole[layout.sparse[s] * width], width).cast<double>();
  }
  const Eigen::ArrayXf shift = (splits ? 1.0F : -1.0F) * usual_sums.cast<float>();
  if (whole.style.batch_norm) {
    as_array(values.statistics.data(), width) -= shift;
  } else {
    as_array(values.biases.data(), width) += shift;
  }
  values.matrices = std::move(made);
  return values;
}

}  // namespace

Architecture split_architecture(Architecture whole, const TermLayout& layout) {
  whole.features = std::ssize(layout.dense);
  whole.sparse_features = std::ssize(layout.sparse);
  return whole;
}

WeightValues split_weights(const Architecture& whole, const TermLayout& layout, WeightValues values) {
  return rearranged(whole, layout, std::move(values), true);
}

WeightValues whole_weights(const Architecture& whole, const TermLayout& layout, WeightValues values) {
  return rearranged(whole, layout, std::move(values), false);
}

void append_sparse_terms(const SplitTerms& terms, SparseInputs& inputs) {
  for (Index i = 0; i < terms.people(); ++i) {
    for (const auto& cell : terms.sparse.row(i))
      inputs.values.push_back({cell.place, static_cast<float>(cell.value - terms.layout->usual[cell.place])});
    inputs.end_row();
  }
}

}  // namespace pansurv
