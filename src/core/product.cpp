#include "core/product.hpp"

#include <algorithm>
#include <array>
#include <dnnl.hpp>
#include <map>

#include "core/arrays.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// A product of one shape, compiled once.
class CompiledProduct {
 public:
  CompiledProduct(const Factor& left, const Factor& right) {
    const dnnl::memory::desc a = layout(left);
    const dnnl::memory::desc b = layout(right);
    const dnnl::memory::desc c = layout({nullptr, Element::fp32, left.rows, right.columns, right.columns});
#if DNNL_VERSION_MAJOR >= 3
    product_ = dnnl::matmul(dnnl::matmul::primitive_desc(engine(), a, b, c));
#else
    product_ = dnnl::matmul(dnnl::matmul::primitive_desc(dnnl::matmul::desc(a, b, c), engine()));
#endif
    arguments_ = {{DNNL_ARG_SRC, {a, engine(), nullptr}},
                  {DNNL_ARG_WEIGHTS, {b, engine(), nullptr}},
                  {DNNL_ARG_DST, {c, engine(), nullptr}}};
  }

  void run(const void* left, const void* right, float* product) {
    static dnnl::stream stream(engine());
    arguments_[DNNL_ARG_SRC].set_data_handle(const_cast<void*>(left));
    arguments_[DNNL_ARG_WEIGHTS].set_data_handle(const_cast<void*>(right));
    arguments_[DNNL_ARG_DST].set_data_handle(product);
    product_.execute(stream, arguments_);
    stream.wait();
  }

 private:
  static const dnnl::engine& engine() {
    static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    return cpu;
  }

  static dnnl::memory::desc layout(const Factor& matrix) {
    using Type = dnnl::memory::data_type;
    using Dims = dnnl::memory::dims;
    return {Dims{matrix.rows, matrix.columns}, matrix.element == Element::bf16 ? Type::bf16 : Type::f32,
            matrix.is_transposed ? Dims{1, matrix.stride} : Dims{matrix.stride, 1}};
  }

  dnnl::matmul product_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

/// Books the product's flops, and says whether there is anything to multiply.
template <class T>
bool start_product(const Factor& left, const Factor& right, T* product) {
  const Index size = left.rows * right.columns;
  time_ledger().product_flops += 2 * static_cast<double>(size) * static_cast<double>(left.columns);
  if (left.columns == 0) std::fill_n(product, size, T{0});
  return size > 0 && left.columns > 0;
}

constexpr int tile_rows = 6;
/// Two vectors, so that a tile's twelve sums fit into AVX2's sixteen registers. AVX-512's are twice as long.
constexpr int widest_tile = Eigen::internal::packet_traits<double>::size >= 8 ? 16 : 8;

/// A tile of a product, summed in registers.
template <int Columns>
void multiply_tile(const Factor& left, const Factor& right, Index row, Index column, double* product) {
  using Line = Eigen::Array<double, Columns, 1>;
  const Index row_step = left.is_transposed ? 1 : left.stride;
  const Index depth_step = left.is_transposed ? left.stride : 1;
  const double* a = static_cast<const double*>(left.values) + row * row_step;
  const double* b = static_cast<const double*>(right.values) + column;
  std::array<Line, tile_rows> sums;
  sums.fill(Line::Zero());
  for (Index k = 0; k < left.columns; ++k) {
    const Line line = Line::Map(b + k * right.stride);
#pragma GCC unroll 8
    for (int i = 0; i < tile_rows; ++i) sums[i] += a[i * row_step + k * depth_step] * line;
  }
  for (int i = 0; i < tile_rows; ++i) Line::Map(product + (row + i) * right.columns + column) = sums[i];
}

/// For a narrow product, Eigen spends longer packing the left factor than multiplying.
void multiply_narrow(const Factor& left, const Factor& right, double* product) {
  const auto rows_from = [&](Index row) {
    Index column = 0;
    for (; column + widest_tile <= right.columns; column += widest_tile)
      multiply_tile<widest_tile>(left, right, row, column, product);
    if (column < right.columns) multiply_tile<8>(left, right, row, column, product);
  };
  // The last tile overlaps the one before, so that every row is summed by the same instructions.
  const Index tiles = divide_up(left.rows, tile_rows);
#pragma omp parallel for schedule(static)
  for (Index tile = 0; tile < tiles - 1; ++tile) rows_from(tile * tile_rows);
  rows_from(left.rows - tile_rows);
}

template <class Use>
void with_eigen_map(const Factor& matrix, const Use& use) {
  using Map = Eigen::Map<const Matrix<double>, 0, Eigen::OuterStride<>>;
  const auto* values = static_cast<const double*>(matrix.values);
  if (matrix.is_transposed) {
    use(Map(values, matrix.columns, matrix.rows, Eigen::OuterStride<>(matrix.stride)).transpose());
  } else {
    use(Map(values, matrix.rows, matrix.columns, Eigen::OuterStride<>(matrix.stride)));
  }
}

}  // namespace

bool cpu_has_bf16() {
  const auto needed = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

void multiply(const Factor& left, const Factor& right, float* product) {
  const Timed timed(Activity::products);
  if (!start_product(left, right, product)) return;
  // Never destroyed, because oneDNN's own statics may be gone by then.
  static auto& compiled = *new std::map<std::array<Index, 6>, CompiledProduct>;
  constexpr std::size_t most_shapes = 512;
  if (compiled.size() > most_shapes) compiled.clear();
  const auto signed_stride = [](const Factor& f) { return f.is_transposed ? -f.stride : f.stride; };
  const std::array<Index, 6> shape{
      left.rows,           left.columns,         right.columns,
      signed_stride(left), signed_stride(right), static_cast<Index>(left.element)};
  compiled.try_emplace(shape, left, right).first->second.run(left.values, right.values, product);
}

void multiply(const Factor& left, const Factor& right, double* product) {
  const Timed timed(Activity::products);
  if (!start_product(left, right, product)) return;
  if (!right.is_transposed && right.columns % 8 == 0 && right.columns <= 128 && left.rows >= tile_rows) {
    multiply_narrow(left, right, product);
    return;
  }
  with_eigen_map(left, [&](const auto& a) {
    with_eigen_map(right, [&](const auto& b) {
      Matrix<double>::Map(product, left.rows, right.columns).noalias() = a * b;
    });
  });
}

}  // namespace pansurv
