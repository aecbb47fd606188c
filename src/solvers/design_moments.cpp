#include "solvers/design_moments.hpp"

#include <algorithm>
#include <cmath>

#include "core/timing.hpp"

namespace pansurv {

template <class T>
DesignMoments::DesignMoments(const Communicator& comm, const Design<T>& design,
                             const std::vector<Index>& features, std::span<const float> weights) {
  const Timed timed(Activity::products);
  const SparseTerms& sparse = design.sparse();
  const Index count = std::ssize(features);
  // The sums are made with the dense features first, and the sparse ones in the order of their cells.
  std::vector<Index> order = places_in({0, count});
  std::ranges::stable_sort(order, {}, [&](Index n) { return sparse.place_of(features[n]); });
  std::vector<Index> columns;
  std::vector<int> wanted(sparse.size(), -1);
  usual_.setZero(count);
  for (int n = 0; n < count; ++n) {
    const int place = sparse.place_of(features[order[n]]);
    if (place < 0) {
      columns.push_back(design.column_of(features[order[n]]));
    } else {
      wanted[place] = n;
      usual_[order[n]] = sparse.usual()[place];
    }
  }

  const Index dense = std::ssize(columns);
  Matrix<double> all = Matrix<double>::Zero(count + 2, count);
  double *const sums = all.row(count).data(), *const cubes = all.row(count + 1).data();
  OuterProducts of_dense(dense);
  Eigen::RowVectorXd row(dense);
  std::vector<SparseTerms::Cell> cells(count + 1);
  for (Index i = 0; i < design.people(); ++i) {
    const double weight = weights[i];
    if (!(weight > 0)) continue;
    total_ += weight;
    const T* const values = design.values().data() + i * design.values().cols();
    double* const x = row.data();
    for (Index d = 0; d < dense; ++d) x[d] = values[columns[d]];
#pragma omp simd
    for (Index d = 0; d < dense; ++d) {
      sums[d] += weight * x[d];
      cubes[d] += weight * x[d] * x[d] * x[d];
    }
    if (dense > 0) of_dense.add(std::sqrt(weight) * row);
    if (dense == count) continue;
    Index kept = 0;
    for (const SparseTerms::Cell& cell : sparse.row(i)) {
      cells[kept] = {wanted[cell.place], cell.step};
      kept += wanted[cell.place] >= 0 ? 1 : 0;
    }
    for (Index c = 0; c < kept; ++c) {
      const double step = cells[c].step, weighted = weight * step;
      double* const products = all.row(cells[c].place).data();
      sums[cells[c].place] += weighted;
      cubes[cells[c].place] += weighted * step * step;
#pragma omp simd
      for (Index d = 0; d < dense; ++d) products[d] += weighted * x[d];
      for (Index earlier = 0; earlier <= c; ++earlier)
        products[cells[earlier].place] += weighted * cells[earlier].step;
    }
  }
  if (dense > 0) all.topLeftCorner(dense, dense) = of_dense.sum();
  comm.sum(all.data(), all.size());
  total_ = comm.sum_of(total_);

  products_.resize(count, count);
  sums_.resize(count);
  cubes_.resize(count);
  for (Index n = 0; n < count; ++n) {
    sums_[order[n]] = sums[n];
    cubes_[order[n]] = cubes[n];
    for (Index m = 0; m <= n; ++m) products_(order[n], order[m]) = products_(order[m], order[n]) = all(n, m);
  }
}

LinearLoss::Curvature DesignMoments::curvature(bool about_means) const {
  const Index count = sums_.size();
  const Eigen::RowVectorXd means = sums_ / (total_ > 0 ? total_ : 1);
  const Eigen::RowVectorXd shifts = about_means ? Eigen::RowVectorXd::Zero(count).eval() : means + usual_;
  LinearLoss::Curvature found{Matrix<float>(count, count), std::vector<float>(count)};
  for (Index n = 0; n < count; ++n) {
    for (Index m = 0; m < count; ++m) {
      found.hessian(n, m) =
          static_cast<float>(products_(n, m) - sums_[n] * means[m] + total_ * shifts[n] * shifts[m]);
    }
    const double second = products_(n, n) - sums_[n] * means[n];
    const double third = cubes_[n] - 3 * means[n] * products_(n, n) + 2 * sums_[n] * means[n] * means[n];
    if (second > 1e-9 * products_(n, n)) found.skews[n] = static_cast<float>(third / second);
  }
  return found;
}

template <class T>
TermCovariance covariance_of(const Communicator& comm, const Design<T>& design) {
  const SparseTerms& sparse = design.sparse();
  if (sparse.empty()) return TermCovariance(design.covariance(comm));
  constexpr Index most_sparse_covered = 512;
  Matrix<double> powers = Matrix<double>::Zero(sparse.size(), 3);
  for (const auto& [place, step] : sparse.cells()) {
    powers(place, 0) += 1;
    powers(place, 1) += step * step;
    powers(place, 2) += step * step * step;
  }
  comm.sum(powers.data(), powers.size());

  TermCovariance found;
  found.skews.resize(design.features());
  std::vector<Index> places = places_in({0, sparse.size()});
  std::vector<bool> is_covered(design.features(), true);
  std::ranges::stable_sort(places, std::greater(), [&](Index s) { return powers(s, 0); });
  for (Index n = 0; n < sparse.size(); ++n) {
    const Index s = places[n];
    is_covered[sparse.features()[s]] = n < most_sparse_covered;
    if (powers(s, 1) > 0) found.skews[sparse.features()[s]] = static_cast<float>(powers(s, 2) / powers(s, 1));
  }
  found.covered = places_in({0, design.features()});
  std::erase_if(found.covered, [&](Index feature) { return !is_covered[feature]; });
  const std::vector<float> shares(design.people(), 1 / static_cast<float>(comm.sum_of(design.people())));
  found.values = DesignMoments(comm, design, found.covered, shares).curvature(false).hessian;
  return found;
}

template DesignMoments::DesignMoments(const Communicator&, const Design<float>&, const std::vector<Index>&,
                                      std::span<const float>);
template DesignMoments::DesignMoments(const Communicator&, const Design<double>&, const std::vector<Index>&,
                                      std::span<const float>);
template TermCovariance covariance_of(const Communicator&, const Design<float>&);
template TermCovariance covariance_of(const Communicator&, const Design<double>&);

}  // namespace pansurv
