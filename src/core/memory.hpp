#pragma once

#include <cstddef>

namespace pansurv {

/// Asks for huge pages under a large array that has not been written yet. They make it faster to fill, and
/// much faster to visit in random order.
void prefer_huge_pages(void* begin, std::size_t bytes);

/// Gives an Eigen matrix or vector a new size, on huge pages, with undefined values.
template <class M>
void allocate_large(M& matrix, std::ptrdiff_t rows, std::ptrdiff_t columns = 1) {
  matrix.resize(rows, columns);
  prefer_huge_pages(matrix.data(), matrix.size() * sizeof(typename M::Scalar));
}

/// The most memory that this process has held.
double peak_memory_bytes();

}  // namespace pansurv
