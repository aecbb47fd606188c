#include "solvers/sparse_terms.hpp"

#include <algorithm>

#include "core/timing.hpp"

namespace pansurv {
namespace {

/// Calls work(first lane, zeros) for each band of lanes, where `zeros` is an array that registers can hold.
template <class Work>
void for_lane_bands(Index width, const Work& work) {
  const Timed timed(Activity::products);
#pragma omp parallel for schedule(dynamic) if (width > 64)
  for (Index lane = 0; lane < width; lane += 64) {
    switch (width - lane) {
      case 16:
        work(lane, Eigen::Array<float, 16, 1>::Zero().eval());
        break;
      case 32:
        work(lane, Eigen::Array<float, 32, 1>::Zero().eval());
        break;
      case 48:
        work(lane, Eigen::Array<float, 48, 1>::Zero().eval());
        break;
      default:
        work(lane, Eigen::Array<float, 64, 1>::Zero().eval());
    }
  }
}

/// A rare feature's row is seldom in the cache, so it is asked for this many cells before its turn.
constexpr Index cells_ahead = 12;

template <class Band>
void prefetch_band(const float* row) {
  // A row need not start on a cache line.
#pragma GCC unroll 5
  for (int j = 0; j <= Band::SizeAtCompileTime; j += 16) __builtin_prefetch(row + j);
}

}  // namespace

void SparseTerms::append(const SparseCells& values) {
  for (Index i = 0; i < values.rows(); ++i) {
    for (const auto& [place, value] : values.row(i))
      cells_.push_back({place, static_cast<float>(value - usual_[place])});
    first_.push_back(std::ssize(cells_));
  }
}

int SparseTerms::place_of(Index feature) const {
  const auto found = std::ranges::lower_bound(features_, feature);
  return found != features_.end() && *found == feature ? static_cast<int>(found - features_.begin()) : -1;
}

Matrix<float> SparseTerms::weights_of(const Matrix<double>& coefficients, std::span<const Index> rows,
                                      Index width) const {
  Matrix<float> weights = Matrix<float>::Zero(size() + 1, width);
  std::vector<double> common(rows.size());
  for_blocks(size(), 64, [&](Range places) {
    for (Index lane = 0; lane < std::ssize(rows); ++lane) {
      const double* const row = coefficients.row(rows[lane]).data();
      double sum = 0;
      for (Index s = places.begin; s < places.end; ++s) {
        weights(s, lane) = static_cast<float>(row[features_[s]]);
        sum += usual_[s] * row[features_[s]];
      }
      common[lane] += sum;
    }
  });
  std::ranges::copy(common, weights.row(size()).data());
  return weights;
}

void SparseTerms::add_scores(Range people, const Matrix<float>& weights, float* scores) const {
  const Index width = weights.cols();
  const Cell* const last = cells_.empty() ? nullptr : &cells_.back();
  for_lane_bands(width, [&]<class Band>(Index lane, Band sum) {
    const float* const of_band = weights.data() + lane;
    for (Index i = people.begin; i < people.end; ++i) {
      auto own = Band::Map(scores + (i - people.begin) * width + lane);
      sum = own + Band::Map(of_band + size() * width);
      for (const Cell& cell : row(i)) {
        prefetch_band<Band>(of_band + (&cell)[std::min(cells_ahead, last - &cell)].place * width);
        const float* const weight = of_band + cell.place * width;
#pragma GCC unroll 4
        for (int j = 0; j < Band::SizeAtCompileTime; j += 16)
          sum.template segment<16>(j) += cell.step * Eigen::Array<float, 16, 1>::Map(weight + j);
      }
      own = sum;
    }
  });
}

SparseTerms::Sums::Sums(const SparseTerms& terms, Index width, Of what)
    : terms_(&terms),
      what_(what),
      recent_(Matrix<float>::Zero(terms.size() + 1, width)),
      total_(Matrix<double>::Zero(terms.size() + 1, width)) {}

void SparseTerms::Sums::add(Range people, const float* values) {
  // Few enough for a float to keep its digits over their sum.
  constexpr Index most_recent_people = 40'000;
  if (recent_people_ > most_recent_people) total();
  recent_people_ += people.size();
  const Index width = recent_.cols();
  const Cell* const last = terms_->cells_.empty() ? nullptr : &terms_->cells_.back();
  const bool squares = what_ == Of::squares;
  for_lane_bands(width, [&]<class Band>(Index lane, Band common) {
    float* const of_band = recent_.data() + lane;
    for (Index i = people.begin; i < people.end; ++i) {
      const Band own = Band::Map(values + (i - people.begin) * width + lane);
      common += own;
      for (const Cell& cell : terms_->row(i)) {
        prefetch_band<Band>(of_band + (&cell)[std::min(cells_ahead, last - &cell)].place * width);
        float* const sum = of_band + cell.place * width;
        const float step = squares ? cell.step * cell.step : cell.step;
#pragma GCC unroll 4
        for (int j = 0; j < Band::SizeAtCompileTime; j += 16)
          Eigen::Array<float, 16, 1>::Map(sum + j) += step * own.template segment<16>(j);
      }
    }
    for (Index j = 0; j < common.size(); ++j) total_(terms_->size(), lane + j) += common[j];
  });
}

const Matrix<double>& SparseTerms::Sums::total() {
  double* const totals = total_.data();
  float* const recent = recent_.data();
  for (Index cell = 0, cells = total_.size(); cell < cells; ++cell)
    totals[cell] += std::exchange(recent[cell], 0.0F);
  recent_people_ = 0;
  return total_;
}

void SparseTerms::Sums::store(std::span<const Index> rows, Matrix<double>& gradient) {
  const Matrix<double>& sums = total();
  for_blocks(terms_->size(), 32, [&](Range places) {
    for (Index lane = 0; lane < std::ssize(rows); ++lane) {
      double* const row = gradient.row(rows[lane]).data();
      const double common = sums(terms_->size(), lane);
      for (Index s = places.begin; s < places.end; ++s)
        row[terms_->features_[s]] = sums(s, lane) + terms_->usual_[s] * common;
    }
  });
}

}  // namespace pansurv
