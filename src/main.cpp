#include <cstdio>

#include "commands/commands.hpp"
#include "parallel/runtime.hpp"
#include "parallel/stop.hpp"

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (const auto answer = pansurv::answer_without_study(arguments))
    return std::fputs(answer->c_str(), stdout) < 0 ? 1 : 0;

  pansurv::stop_on_signals();
  const pansurv::Runtime runtime(argc, argv);
  return static_cast<int>(pansurv::run_command(arguments));
}
