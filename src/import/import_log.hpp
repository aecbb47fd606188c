#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "storage/summary_table.hpp"

namespace pansurv {

/// The import's own tables. import.csv accounts for every row that was read.
class ImportLog {
 public:
  /// Adds a line to import.csv, unless the count is zero. Every rank passes the total.
  void count(const std::string& section, const std::filesystem::path& file, const std::string& what,
             Index count);
  /// Another table, made on first use.
  SummaryTable& table(const std::string& name, const std::vector<std::string>& columns);
  /// Also removes those of the import's tables that an earlier study wrote and this one does not.
  void publish(const std::filesystem::path& folder);

 private:
  SummaryTable& counts() { return table("import", {"section", "file", "what", "count"}); }

  std::map<std::string, SummaryTable> tables_;
};

}  // namespace pansurv
