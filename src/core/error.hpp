#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

namespace pansurv {

enum class ExitStatus { done = 0, failed = 1, bad_input = 2, stopped = 75 };

/// An error with a message for the user. All ranks of a communicator must throw it together: either it
/// follows from data that they all hold, or the code runs inside Communicator::agree.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message) : std::runtime_error(message), status_(status) {}
  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

/// Something that the user can put right. The message names the place, the cause and the remedy.
template <class... Args>
[[noreturn]] void bad_input(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ExitStatus::bad_input, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(ExitStatus::failed, fmt::format(message, std::forward<Args>(args)...));
}

/// A fit whose numbers stopped being finite. A search records it and goes on.
class Diverged : public Error {
 public:
  explicit Diverged(const std::string& message) : Error(ExitStatus::failed, message) {}
};

}  // namespace pansurv
