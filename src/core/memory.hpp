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

/// Starts to bring bytes into the cache, where the processor would not see them coming.
inline void prefetch(const void* begin, std::ptrdiff_t bytes) {
  for (std::ptrdiff_t line = 0; line < bytes; line += 64)
    __builtin_prefetch(static_cast<const char*>(begin) + line, 0, 2);
}

/// The most memory that this process has held.
double peak_memory_bytes();

}  // namespace pansurv
