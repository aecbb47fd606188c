#include "neural/sparse_layer.hpp"

#include "core/timing.hpp"

namespace pansurv {
namespace {

float as_float(float value) { return value; }
float as_float(std::uint16_t bf16) { return float_of(bf16); }

template <class T>
void add_rows(const T* matrix, const WeightLayout::Block& block, const SparseInputs& inputs,
              Matrix<float>& sums) {
  const Index outputs = block.outputs, columns = block.columns;
#pragma omp parallel for schedule(static)
  for (Index i = 0; i < inputs.rows(); ++i) {
    float* const sum = &sums(i, 0);
    const std::span<const SparseValue> entries = inputs.of(i);
    // Rows are far apart in memory, and four at a time keep more of them on their way.
    for (std::size_t e = 0; e < entries.size(); e += 4) {
      const auto entry = [&](std::size_t n) {
        return e + n < entries.size() ? entries[e + n] : SparseValue{entries[e].input, 0};
      };
      const SparseValue a = entry(0), b = entry(1), c = entry(2), d = entry(3);
      const T *of_a = matrix + a.input * columns, *of_b = matrix + b.input * columns;
      const T *of_c = matrix + c.input * columns, *of_d = matrix + d.input * columns;
#pragma omp simd
      for (Index j = 0; j < outputs; ++j) {
        sum[j] += a.value * as_float(of_a[j]) + b.value * as_float(of_b[j]) + c.value * as_float(of_c[j]) +
                  d.value * as_float(of_d[j]);
      }
    }
  }
}

}  // namespace

void SparseLayer::forward(const WorkingWeights& weights, const SparseInputs& inputs,
                          Matrix<float>& sums) const {
  sums.topLeftCorner(inputs.rows(), block_.outputs).setZero();
  add_outputs(weights, inputs, sums);
}

void SparseLayer::add_outputs(const WorkingWeights& weights, const SparseInputs& inputs,
                              Matrix<float>& sums) const {
  const Timed timed(Activity::layers);
  const Factor matrix = weights.factor(block_);
  if (matrix.element == Element::bf16) {
    add_rows(static_cast<const std::uint16_t*>(matrix.values), block_, inputs, sums);
  } else {
    add_rows(static_cast<const float*>(matrix.values), block_, inputs, sums);
  }
}

void SparseLayer::backward(const SparseInputs& inputs, const Matrix<float>& deltas,
                           WeightValues& gradient) const {
  const Timed timed(Activity::layers);
  gradient.matrices.segment(block_.offset, block_.rows * block_.columns).setZero();
  add_gradient(inputs, deltas, gradient);
}

void SparseLayer::add_gradient(const SparseInputs& inputs, const Matrix<float>& deltas,
                               WeightValues& gradient) const {
  const Timed timed(Activity::layers);
  float* const matrix = gradient.matrices.data() + block_.offset;
  share_units(block_.columns, [&](Range units) {
    const Index count = std::min(units.end, block_.outputs) - units.begin;
    for (Index i = 0; i < inputs.rows() && count > 0; ++i) {
      for (const SparseValue& entry : inputs.of(i)) {
        as_array(matrix + entry.input * block_.columns + units.begin, count) +=
            entry.value * as_array(&deltas(i, units.begin), count);
      }
    }
  });
}

}  // namespace pansurv
