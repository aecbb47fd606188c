#include "parallel/progress.hpp"

#include <algorithm>
#include <cstdio>

#include "core/text.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

constexpr double shortest_silence = 3;
constexpr double longest_silence = 120;

}  // namespace

void say_line(const Communicator& comm, const std::string& line) {
  if (!comm.is_root()) return;
  // A log that cannot be written is no reason to lose the run.
  static_cast<void>(std::fputs((line + '\n').c_str(), stdout));
  static_cast<void>(std::fflush(stdout));
}

Progress::Progress(Communicator comm, std::string label, double total, double done)
    : comm_(std::move(comm)),
      label_(std::move(label)),
      total_(total),
      done_at_start_(done),
      start_(seconds_elapsed()),
      next_report_(start_ + shortest_silence) {}

void Progress::update(double done, const std::string& detail) {
  const double now = seconds_elapsed();
  if (now < next_report_ || done <= done_at_start_ || done >= total_) return;
  const double spent = now - start_;
  next_report_ = now + std::clamp(spent / 4, shortest_silence, longest_silence);
  say(comm_, "  {}: {:.0f}%, about {} left{}", label_, 100 * done / total_,
      describe_seconds(spent * (total_ - done) / (done - done_at_start_)),
      detail.empty() ? "" : " (" + detail + ")");
}

}  // namespace pansurv
