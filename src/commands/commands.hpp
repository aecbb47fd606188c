#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"

namespace pansurv {

/// The answer to --help, --version or `parameters`, which need neither a study nor MPI.
std::optional<std::string> answer_without_study(const std::vector<std::string>& arguments);

/// Runs `COMMAND study.ini [--section.key=value ...]` on all ranks. An error is printed once. Collective.
ExitStatus run_command(const std::vector<std::string>& arguments);

}  // namespace pansurv
