#pragma once

// Eigen is slow to compile: include this file where matrices are needed, and numbers.hpp elsewhere.
#include <Eigen/Core>
#include <utility>

#include "core/numbers.hpp"

namespace pansurv {

/// Row-major, like HDF5: a row is one participant, or one feature's coefficients.
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;

/// Consecutive values as an Eigen array, for vectorised element-wise arithmetic.
template <class T>
auto as_array(T* values, Index size) {
  using Array = Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Array, Array>>(values, size);
}

}  // namespace pansurv
