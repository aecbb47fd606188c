#include "core/timing.hpp"

#include <chrono>

namespace pansurv {
namespace {

const auto program_start = std::chrono::steady_clock::now();
Activity current_activity = Activity::other;

}  // namespace

double seconds_elapsed() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - program_start).count();
}

TimeLedger& time_ledger() {
  static TimeLedger ledger;
  static double booked_until = 0;
  const double now = seconds_elapsed();
  ledger.seconds[static_cast<std::size_t>(current_activity)] += now - booked_until;
  booked_until = now;
  return ledger;
}

Timed::Timed(Activity activity) : outer_(current_activity) {
  time_ledger();
  current_activity = activity;
}

Timed::~Timed() {
  time_ledger();
  current_activity = outer_;
}

}  // namespace pansurv
