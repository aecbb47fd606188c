#include "solvers/sandwich.hpp"

#include <cmath>

#include "survival/ordering.hpp"
#include "survival/outer_products.hpp"

namespace pansurv {

Sandwich::Sandwich(Communicator comm, const std::vector<double>& clusters) : comm_(std::move(comm)) {
  std::vector<double> mine = clusters;
  std::erase_if(mine, [](double cluster) { return std::isnan(cluster); });
  sort_distinct(mine);
  std::vector<double> everywhere = comm_.gather_all(mine);
  std::ranges::sort(everywhere);
  std::vector<double> spanning;
  for (std::size_t c = 1; c < everywhere.size(); ++c) {
    if (everywhere[c] == everywhere[c - 1]) spanning.push_back(everywhere[c]);
  }
  sort_distinct(spanning);
  std::erase_if(mine, [&](double cluster) { return std::ranges::binary_search(spanning, cluster); });
  spanning_ = std::ssize(spanning);
  rows_ = spanning_ + std::ssize(mine);

  for (const double cluster : clusters) {
    if (std::isnan(cluster)) {
      row_of_.push_back(-1);
    } else if (std::ranges::binary_search(spanning, cluster)) {
      row_of_.push_back(std::ranges::lower_bound(spanning, cluster) - spanning.begin());
    } else {
      row_of_.push_back(spanning_ + (std::ranges::lower_bound(mine, cluster) - mine.begin()));
    }
  }
}

double Sandwich::squares_of_sums(std::span<const double> values) const {
  Vector<double> sums = Vector<double>::Zero(rows_);
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (row_of_[i] < 0) {
      squares += values[i] * values[i];
    } else {
      sums[row_of_[i]] += values[i];
    }
  }
  comm_.sum(sums.data(), spanning_);
  return comm_.sum_of(squares + sums.tail(comm_.is_root() ? rows_ : rows_ - spanning_).squaredNorm());
}

double Sandwich::effective_clusters(const std::vector<int>& cases, std::span<const double> weights) const {
  std::vector<double> sizes(row_of_.size());
  double total = 0;
  for (std::size_t n = 0; n < cases.size(); ++n) {
    const double size = weights.empty() ? 1 : weights[n] * weights[n];
    total += size;
    sizes[cases[n]] += size;
  }
  return std::pow(comm_.sum_of(total), 2) / squares_of_sums(sizes);
}

Matrix<double> Sandwich::variance_of_sum(const Matrix<double>& influences) const {
  // A curve asks for one column at each of its times, and a matrix product is slow for so little.
  if (influences.cols() == 1)
    return Matrix<double>::Constant(1, 1, squares_of_sums({influences.data(), row_of_.size()}));
  OuterProducts products(influences.cols());
  Matrix<double> sums = Matrix<double>::Zero(rows_, influences.cols());
  for (Index i = 0; i < influences.rows(); ++i) {
    if (row_of_[i] < 0) {
      products.add(influences.row(i));
    } else {
      sums.row(row_of_[i]) += influences.row(i);
    }
  }
  comm_.sum(sums.data(), spanning_ * sums.cols());
  for (Index row = comm_.is_root() ? 0 : spanning_; row < rows_; ++row) products.add(sums.row(row));
  Matrix<double> variance = products.sum();
  comm_.sum(variance.data(), variance.size());
  return variance;
}

Matrix<double> Sandwich::covariance(const Matrix<double>& residuals, const Matrix<double>& bread) const {
  Matrix<double> meat = variance_of_sum(residuals);
  Matrix<double> half(meat.rows(), meat.cols());
  multiply(factor(bread), factor(meat), half.data());
  multiply(factor(half), factor(bread), meat.data());
  return meat;
}

}  // namespace pansurv
