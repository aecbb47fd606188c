#include "core/memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <memory>

namespace pansurv {

void prefer_huge_pages(void* begin, std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  if (std::align(huge_page, huge_page, begin, bytes) != nullptr) {
    madvise(begin, bytes - bytes % huge_page, MADV_HUGEPAGE);
  }
}

double peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024 * static_cast<double>(usage.ru_maxrss);
}

}  // namespace pansurv
