// Eigen starts its vector loops at the first aligned element, so the rounding of a sum over a std::vector
// would depend on where the heap had room for it. With every array on a cache line, results repeat to the
// bit.

#include <cstdlib>
#include <new>

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  constexpr std::size_t widest_vector = 64;
  void* block = nullptr;
  if (bytes < widest_vector) {
    block = std::malloc(bytes + std::size_t{bytes == 0});
  } else if (posix_memalign(&block, widest_vector, bytes) != 0) {
    block = nullptr;
  }
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
