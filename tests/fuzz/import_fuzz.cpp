// A libFuzzer target for the import; run.sh builds it. An input is a study, followed by its files, each below
// a line "== name". The only failure allowed is a message about bad input.
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "import/importer.hpp"
#include "parallel/runtime.hpp"

namespace {

namespace fs = std::filesystem;

constexpr std::string_view mark = "\n== ";

/// Writes the files and returns the study.
std::string unpack(std::string_view input, const fs::path& folder) {
  std::size_t at = input.find(mark);
  const std::string study(input.substr(0, at));
  while (at != std::string_view::npos) {
    input.remove_prefix(at + mark.size());
    at = input.find(mark);
    const std::string_view file = input.substr(0, at);
    const std::string_view name =
        file.substr(0, file.find_first_not_of("abcdefghijklmnopqrstuvwxyz._0123456789"));
    if (name.size() < file.size() && name.size() < 40)
      std::ofstream(folder / name) << file.substr(name.size() + 1);
  }
  return study;
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* bytes, std::size_t size, std::size_t capacity);

/// Nearly any change to the study is an unknown key, so most changes go to its files.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* bytes, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  const std::size_t files = std::string_view(reinterpret_cast<char*>(bytes), size).find(mark);
  const std::size_t kept = files >= std::min(size, capacity) || seed % 16 == 0 ? 0 : files;
  return kept + LLVMFuzzerMutate(bytes + kept, size - kept, capacity - kept);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace pansurv;
  static int argc = 0;
  static char** argv = nullptr;
  // Never destroyed, since libFuzzer ends the process itself.
  [[maybe_unused]] static const Runtime* const runtime = new Runtime(argc, argv);
  const fs::path folder = fs::temp_directory_path() / ("pansurv-fuzz-" + std::to_string(getpid()));
  fs::create_directories(folder);
  const std::string study = unpack({reinterpret_cast<const char*>(bytes), size}, folder);
  try {
    // Without a slash, a study can name only the input's own files.
    if (study.find('/') == std::string::npos) {
      const Importer importer(StudyFile(study, folder / "study.ini"), {});
      importer.write(Communicator::world(), folder / "out", {}, importer.settings());
    }
  } catch (const Error& error) {
    if (error.status() != ExitStatus::bad_input) throw;
  }
  fs::remove_all(folder);
  return 0;
}
