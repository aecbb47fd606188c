#pragma once

#include <fstream>

#include "import/importer.hpp"
#include "support.hpp"

namespace pansurv {

class ImportTest : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) {
    // Another rank may still be reading the old file, for the line number of its message.
    MPI_Barrier(world().handle());
    world().on_root([&] { std::ofstream(folder_ / name) << text; });
  }
  std::filesystem::path path(const std::string& name) const { return folder_ / name; }
  Importer importer(const std::string& study, const ImportNeeds& needs = {}) {
    return {StudyFile(study, folder_ / "study.ini"), needs};
  }
  Cohort import(const std::string& study, const ImportNeeds& needs = {}) {
    importer(study, needs).write(world(), folder_ / "out", {}, {});
    return {world(), folder_ / "out/cohort.h5"};
  }
  static std::vector<double> column(const Cohort& cohort, const std::string& name) {
    return cohort.whole_column(world(), cohort.outline().column_named(name, ""));
  }

 private:
  ScratchFolder folder_;
};

}  // namespace pansurv
