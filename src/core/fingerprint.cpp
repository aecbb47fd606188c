#include "core/fingerprint.hpp"

#include <fmt/format.h>

// Inlined, so that it is compiled for this CPU's vector width.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pansurv {

std::uint64_t checksum(const void* bytes, std::size_t size, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes, size, seed);
}

std::string Fingerprint::text() const { return fmt::format("{:016x}", value_); }

}  // namespace pansurv
