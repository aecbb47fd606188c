#include "storage/archive.hpp"

namespace pansurv {

const Dataset& Archive::dataset(const std::string& name) const {
  const auto found = datasets_.find(name);
  if (found == datasets_.end()) fail("stored dataset '{}' is missing", name);
  return found->second;
}

void Archive::insert(const std::string& group, Archive other) {
  const std::string prefix = group.empty() ? "" : group + "/";
  for (auto& [name, dataset] : other.datasets_) datasets_[prefix + name] = std::move(dataset);
}

Archive Archive::under(const std::string& group) const {
  const std::string prefix = group + "/";
  Archive part;
  for (const auto& [name, dataset] : datasets_) {
    if (name.starts_with(prefix)) part.datasets_[name.substr(prefix.size())] = dataset;
  }
  return part;
}

Archive Archive::take(const std::string& group) {
  const std::string prefix = group + "/";
  Archive part;
  for (auto entry = datasets_.lower_bound(prefix);
       entry != datasets_.end() && entry->first.starts_with(prefix); entry = datasets_.erase(entry)) {
    part.datasets_[entry->first.substr(prefix.size())] = std::move(entry->second);
  }
  return part;
}

Fingerprint Archive::fingerprint() const {
  Fingerprint digest;
  for (const auto& [name, dataset] : datasets_) {
    digest.add(name).add(dataset.shape);
    std::visit([&](const auto& values) { digest.add(values); }, dataset.values);
  }
  return digest;
}

}  // namespace pansurv
