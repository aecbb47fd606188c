#include "import/import_log.hpp"

namespace pansurv {

void ImportLog::count(const std::string& section, const std::filesystem::path& file, const std::string& what,
                      Index count) {
  if (count != 0) counts().add_row({section, file.filename().string(), what, count});
}

SummaryTable& ImportLog::table(const std::string& name, const std::vector<std::string>& columns) {
  return tables_.try_emplace(name, columns).first->second;
}

void ImportLog::publish(const std::filesystem::path& folder) {
  for (const std::string name : {"unmapped_codes", "polygenic_scores", "polygenic_variants"}) {
    if (!tables_.contains(name)) std::filesystem::remove(folder / (name + ".csv"));
  }
  for (const auto& [name, table] : tables_) table.publish(folder / (name + ".csv"));
}

}  // namespace pansurv
