#include "models/linear/split_design.hpp"

#include "gpu/gpu.hpp"
#include "models/linear/episode_terms.hpp"

namespace pansurv {

bool splits_designs(const FitJob& job) {
  const TermLayout& layout = job.encoder.layout();
  // A split design stays on the CPU, which beats a GPU only if nearly all terms are sparse.
  const std::size_t fewest = gpu_in_use() != nullptr ? 4 * layout.dense.size() : 0;
  return layout.sparse.size() > fewest && episodes_of(job, job.training) == nullptr;
}

Design<float> split_design(const FitJob& job, const Sample& sample, Index own, TrainingRange& range) {
  const TermLayout& layout = job.encoder.layout();
  std::vector<Index> features = layout.sparse;
  for (Index& feature : features) feature += own;
  SparseTerms sparse(std::move(features), layout.usual);
  Matrix<float> dense;
  job.comm.agree([&] { allocate_large(dense, std::ssize(sample.rows), own + std::ssize(layout.dense)); });
  range.encode_split(job, sample, [&](Range block, const SplitTerms& terms) {
    dense.block(block.begin, own, block.size(), terms.dense.cols()) = terms.dense.cast<float>();
    sparse.append(terms.sparse);
  });
  for (Index j = 0; j < own; ++j) dense.col(j).setConstant(j == 0 ? 1 : 0);
  return {std::move(dense), std::move(sparse)};
}

}  // namespace pansurv
