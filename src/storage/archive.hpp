#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/error.hpp"
#include "core/fingerprint.hpp"
#include "core/numbers.hpp"

namespace pansurv {

using Shape = std::vector<Index>;

/// A row-major array.
struct Dataset {
  using Values =
      std::variant<std::vector<double>, std::vector<float>, std::vector<Index>, std::vector<int>,
                   std::vector<std::uint64_t>, std::vector<std::uint8_t>, std::vector<std::string>>;
  Shape shape;
  Values values;
};

/// Named arrays in memory, laid out as in an HDF5 file: names hold slashes for groups. Models keep their
/// state in one, so that they need know nothing of files.
class Archive {
 public:
  /// Without a shape, the array has one dimension.
  template <class T>
  void put(const std::string& name, std::vector<T> values, Shape shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    datasets_[name] = {std::move(shape), std::move(values)};
  }
  template <class T>
  void put_scalar(const std::string& name, T value) {
    datasets_[name] = {{}, std::vector<T>{std::move(value)}};
  }
  /// For a row-major Eigen matrix.
  template <class M>
  void put_matrix(const std::string& name, const M& matrix) {
    static_assert(M::IsRowMajor);
    put(name, std::vector(matrix.data(), matrix.data() + matrix.size()), {matrix.rows(), matrix.cols()});
  }
  void put(const std::string& name, Dataset dataset) { datasets_[name] = std::move(dataset); }

  bool has(const std::string& name) const { return datasets_.contains(name); }
  const Dataset& dataset(const std::string& name) const;

  template <class T>
  const std::vector<T>& get(const std::string& name) const {
    const auto* values = std::get_if<std::vector<T>>(&dataset(name).values);
    if (values == nullptr) fail("stored dataset '{}' has an unexpected type", name);
    return *values;
  }
  template <class T>
  T scalar(const std::string& name) const {
    return get<T>(name).at(0);
  }
  template <class M>
  M matrix(const std::string& name) const {
    const Shape& shape = dataset(name).shape;
    return M::Map(get<typename M::Scalar>(name).data(), shape.at(0), shape.at(1));
  }

  /// Takes over the datasets of `other`, under `group` unless that is empty.
  void insert(const std::string& group, Archive other);
  /// A copy of what lies under `group`.
  Archive under(const std::string& group) const;
  /// The same, moved out of this archive.
  Archive take(const std::string& group);

  const std::map<std::string, Dataset>& datasets() const { return datasets_; }
  Fingerprint fingerprint() const;

 private:
  std::map<std::string, Dataset> datasets_;
};

}  // namespace pansurv
