#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace pansurv {

/// XXH3 of some bytes.
std::uint64_t checksum(const void* bytes, std::size_t size, std::uint64_t seed = 0);

/// A digest of everything that a step depends on. Equal fingerprints mean that its result can be reused.
class Fingerprint {
 public:
  Fingerprint& add(std::string_view text) { return add_bytes(text.data(), text.size()); }
  Fingerprint& add(const Fingerprint& other) { return add(other.value_); }

  template <class T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T> Fingerprint& add(T value) {
    return add_bytes(&value, sizeof value);
  }

  template <class T>
  Fingerprint& add(const std::vector<T>& values) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      return add_bytes(values.data(), values.size() * sizeof(T));
    } else {
      for (const T& value : values) add(value);
      return add(values.size());
    }
  }

  std::uint64_t value() const { return value_; }
  std::string text() const;

 private:
  Fingerprint& add_bytes(const void* bytes, std::size_t size) {
    value_ = checksum(bytes, size, value_);
    return *this;
  }

  std::uint64_t value_ = 0;
};

}  // namespace pansurv
