#pragma once

#include <fmt/format.h>

#include <string>

#include "parallel/communicator.hpp"

namespace pansurv {

/// Prints a line from the root of `comm`. Not collective.
void say_line(const Communicator& comm, const std::string& line);

template <class... Args>
void say(const Communicator& comm, fmt::format_string<Args...> line, Args&&... args) {
  say_line(comm, fmt::format(line, std::forward<Args>(args)...));
}

/// Reports long work with the time remaining. It prints whole lines, ever more rarely, so that a terminal and
/// a batch log read alike (under mpirun a rank cannot tell which it has). Not collective.
class Progress {
 public:
  /// `done` is the work that an earlier run did.
  Progress(Communicator comm, std::string label, double total, double done = 0);
  void update(double done, const std::string& detail = "");

 private:
  Communicator comm_;
  std::string label_;
  double total_;
  double done_at_start_;
  double start_;
  double next_report_;
};

}  // namespace pansurv
