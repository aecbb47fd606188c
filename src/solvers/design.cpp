#include "solvers/design.hpp"

#include <algorithm>
#include <numeric>

#include "core/memory.hpp"
#include "core/product.hpp"
#include "core/timing.hpp"
#include "gpu/gpu.hpp"
#include "solvers/gpu_design.hpp"

namespace pansurv {
namespace {

/// Short enough for a float to keep its digits over a block's sum, and for doubles to stay in cache.
template <class T>
constexpr Index rows_per_product = sizeof(T) == 4 ? 2048 : 256;

}  // namespace

template <class T>
Design<T>::Design(Matrix<T> values, std::shared_ptr<const TermChanges> changes)
    : values_(std::move(values)),
      changes_(std::move(changes)),
      order_(values_.cols()),
      leading_(values_.cols()) {
  std::iota(order_.begin(), order_.end(), 0);
}

template <class T>
Design<T>::Design(Matrix<T> dense, SparseTerms sparse)
    : values_(std::move(dense)),
      sparse_(std::move(sparse)),
      order_(places_in({0, features()})),
      leading_(values_.cols()) {
  std::erase_if(order_, [&](Index feature) { return sparse_.place_of(feature) >= 0; });
}

template <class T>
void Design<T>::copy_person(Index person, float* features) const {
  for (Index j = 0; j < values_.cols(); ++j) features[order_[j]] = static_cast<float>(values_(person, j));
  if (sparse_.empty()) return;
  for (Index s = 0; s < sparse_.size(); ++s)
    features[sparse_.features()[s]] = static_cast<float>(sparse_.usual()[s]);
  for (const SparseTerms::Cell& cell : sparse_.row(person))
    features[sparse_.features()[cell.place]] += cell.step;
}

template <class T>
void Design<T>::lead_with(std::span<const Index> features) {
  const Timed timed(Activity::preprocessing);
  if (!screened_) leading_ = 0;
  screened_ = true;
  const Index kept = leading_;
  std::vector<Index> order = order_;
  for (const Index feature : features) {
    const auto found = std::find(order.begin() + leading_, order.end(), feature);
    if (found != order.end()) std::rotate(order.begin() + leading_++, found, found + 1);
  }
  if (order == order_) return;

  std::vector<int> columns(this->features());
  for (int j = 0; j < std::ssize(order); ++j) columns[order_[j]] = j;
  std::vector<int> source;
  for (Index j = kept; j < std::ssize(order); ++j) source.push_back(columns[order[j]]);
  std::vector<T> row(order.size());
#pragma omp parallel for schedule(static) firstprivate(row)
  for (Index i = 0; i < people(); ++i) {
    T* values = values_.row(i).data();
    std::copy(values + kept, values + row.size(), row.begin() + kept);
    for (std::size_t j = 0; j < source.size(); ++j) values[kept + j] = row[source[j]];
  }
  order_ = std::move(order);
}

/// Whole vectors cost no more, and need fewer shapes of product compiled.
template <class T>
Index Design<T>::columns_in_use() const {
  return std::min(values_.cols(), round_up(leading_, 16));
}

template <class T>
Matrix<float> Design<T>::covariance(const Communicator& comm) const {
  const Index p = features();
  Matrix<double> sum = Matrix<double>::Zero(p, p);
  if (changes_) sum = rows().outer_products([](Index, const auto&) { return 1.0; });
  Matrix<T> part;
  // Only the bands on and above the diagonal are multiplied out.
  for_blocks(changes_ ? 0 : people(), rows_per_product<T>, [&](Range rows) {
    for_blocks(p, 384, [&](Range band) {
      const auto block = values_.middleRows(rows.begin, rows.size()).rightCols(p - band.begin);
      part.resize(band.size(), block.cols());
      multiply(factor(block.leftCols(band.size())).transposed(), factor(block), part.data());
      sum.block(band.begin, band.begin, part.rows(), part.cols()) += part.template cast<double>();
    });
  });
  comm.sum(sum.data(), sum.size());
  sum /= static_cast<double>(std::max<Index>(1, comm.sum_of(changes_ ? changes_->episodes() : people())));
  Matrix<float> covariance(p, p);
  for (Index i = 0; i < p; ++i) {
    for (Index j = i; j < p; ++j) {
      covariance(order_[i], order_[j]) = covariance(order_[j], order_[i]) = static_cast<float>(sum(i, j));
    }
  }
  return covariance;
}

template <class T>
Matrix<double> Design<T>::deviations_within(const Communicator& comm, Index subsets,
                                            const std::function<double(Index, Index)>& weight) const {
  const Index p = values_.cols(), width = round_up(subsets, 16);
  // The rows are the dense features' sums, their sums of squares, and the sums of the weights.
  Matrix<double> sums = Matrix<double>::Zero(2 * p + 1, width);
  SparseTerms::Sums steps(sparse_, width), squares(sparse_, width, SparseTerms::Sums::Of::squares);
  Matrix<T> weights;
  Matrix<T> powers;
  Matrix<T> part(sums.rows(), width);
  for_blocks(people(), 256, [&](Range rows) {
    weights.setZero(rows.size(), width);
    for (Index s = 0; s < subsets; ++s) {
      for (Index i = 0; i < rows.size(); ++i) weights(i, s) = static_cast<T>(weight(s, rows.begin + i));
    }
    const auto block = values_.middleRows(rows.begin, rows.size());
    powers.resize(rows.size(), sums.rows());
    powers.leftCols(p) = block;
    powers.middleCols(p, p) = block.cwiseAbs2();
    powers.rightCols(1).setOnes();
    multiply(factor(powers).transposed(), factor(weights), part.data());
    sums += part.template cast<double>();
    if constexpr (std::is_same_v<T, float>) {
      if (sparse_.empty()) return;
      steps.add(rows, weights.data());
      squares.add(rows, weights.data());
    }
  });
  Matrix<double> of_steps = steps.total(), of_squares = squares.total();
  for (Matrix<double>* each : {&sums, &of_steps, &of_squares}) comm.sum(each->data(), each->size());
  Matrix<double> deviations(subsets, features());
  for (Index s = 0; s < subsets; ++s) {
    const auto deviation = [total = sums(2 * p, s)](double sum, double sum_of_squares) {
      const double square = sum_of_squares / total, variance = square - std::pow(sum / total, 2);
      // Anything less is the rounding of floats.
      return variance > 1e-4 * square ? std::sqrt(variance) : 0;
    };
    for (Index j = 0; j < p; ++j) deviations(s, order_[j]) = deviation(sums(j, s), sums(p + j, s));
    for (Index j = 0; j < sparse_.size(); ++j)
      deviations(s, sparse_.features()[j]) = deviation(of_steps(j, s), of_squares(j, s));
  }
  return deviations;
}

template <class T>
void Design<T>::use_gpu([[maybe_unused]] const Communicator& comm, [[maybe_unused]] Index widest) {
  if constexpr (std::is_same_v<T, float>) {
    if (gpu_in_use() == nullptr || gpu_ || !sparse_.empty() || features() < GpuDesign::fewest_features)
      return;
    require_gpu_memory(comm, *gpu_in_use(), GpuDesign::bytes_for(people(), features(), widest),
                       "a linear Cox model");
    comm.agree([&] { gpu_ = std::make_shared<GpuDesign>(*gpu_in_use(), values_, order_, widest); });
  }
}

template <class T>
bool Design<T>::on_gpu(Index columns, Index width) const {
  return gpu_ && columns >= GpuDesign::fewest_features && gpu_->takes(width);
}

template <class T>
typename Design<T>::Weights Design<T>::weights_of(const Matrix<double>& coefficients,
                                                  std::span<const Index> rows, Index width) const {
  Matrix<T> weights = Matrix<T>::Zero(columns_in_use(), width);
  for (Index lane = 0; lane < std::ssize(rows); ++lane) {
    for (Index j = 0; j < leading_; ++j)
      weights(j, lane) = static_cast<T>(coefficients(rows[lane], order_[j]));
  }
  return {std::move(weights), sparse_.weights_of(coefficients, rows, width)};
}

template <class T>
void Design<T>::score_block(Range people, const Weights& weights, T* scores) const {
  multiply(factor(values_.block(people.begin, 0, people.size(), weights.dense.rows())), factor(weights.dense),
           scores);
  if constexpr (std::is_same_v<T, float>) {
    if (!sparse_.empty()) sparse_.add_scores(people, weights.sparse, scores);
  }
}

template <class T>
void Design<T>::score(const Matrix<double>& coefficients, std::span<const Index> rows, T* scores,
                      Index width) const {
  if constexpr (std::is_same_v<T, float>) {
    if (on_gpu(columns_in_use(), width)) return gpu_->score(coefficients, rows, scores, width);
  }
  const Weights weights = weights_of(coefficients, rows, width);
  for_blocks(people(), rows_per_product<T>,
             [&](Range block) { score_block(block, weights, scores + block.begin * width); });
}

template <class T>
void Design<T>::project_blocks(const std::function<const T*(Range)>& derivatives_of, Index width,
                               std::span<const Index> rows, bool leading_only,
                               Matrix<double>& gradient) const {
  const Index columns = leading_only ? columns_in_use() : values_.cols();
  SparseTerms::Sums of_sparse(sparse_, width);
  Matrix<T> part(columns, width);
  Matrix<double> sum = Matrix<double>::Zero(columns, width);
  for_blocks(people(), rows_per_product<T>, [&](Range block) {
    const T* const derivatives = derivatives_of(block);
    if constexpr (std::is_same_v<T, float>) {
      if (!sparse_.empty()) of_sparse.add(block, derivatives);
    }
    multiply(factor(values_.block(block.begin, 0, block.size(), columns)).transposed(),
             factor(derivatives, block.size(), width, width), part.data());
    std::transform(part.data(), part.data() + part.size(), sum.data(), sum.data(), std::plus<double>());
  });
  for (Index lane = 0; lane < std::ssize(rows); ++lane) {
    for (Index j = 0; j < columns; ++j) gradient(rows[lane], order_[j]) = sum(j, lane);
  }
  of_sparse.store(rows, gradient);
}

template <class T>
void Design<T>::project(const T* derivatives, Index width, std::span<const Index> rows, bool leading_only,
                        Matrix<double>& gradient) const {
  if constexpr (std::is_same_v<T, float>) {
    if (const Index columns = leading_only ? columns_in_use() : features(); on_gpu(columns, width)) {
      const Matrix<double> sums = gpu_->project(derivatives, width);
      for (Index lane = 0; lane < std::ssize(rows); ++lane) {
        for (const Index feature : std::span(order_).first(columns))
          gradient(rows[lane], feature) = sums(feature, lane);
      }
      return;
    }
  }
  const auto derivatives_of = [&](Range block) {
    // A narrow product goes down the columns, and would wait for memory at every row.
    if (features() <= 64) {
      prefetch(values_.row(block.begin).data(), block.size() * features() * Index{sizeof(T)});
      prefetch(derivatives + block.begin * width, block.size() * width * Index{sizeof(T)});
    }
    return derivatives + block.begin * width;
  };
  project_blocks(derivatives_of, width, rows, leading_only, gradient);
}

template <class T>
void Design<T>::sweep(const Matrix<double>& coefficients, std::span<const Index> rows, Index width,
                      const std::function<void(Range, T*)>& to_derivatives, bool leading_only,
                      Matrix<double>* gradient) const {
  const Weights weights = weights_of(coefficients, rows, width);
  Matrix<T> scores(rows_per_product<T>, width);
  const auto derivatives_of = [&](Range block) {
    score_block(block, weights, scores.data());
    to_derivatives(block, scores.data());
    return scores.data();
  };
  if (gradient == nullptr) return for_blocks(people(), rows_per_product<T>, derivatives_of);
  project_blocks(derivatives_of, width, rows, leading_only, *gradient);
}

template class Design<float>;
template class Design<double>;

}  // namespace pansurv
