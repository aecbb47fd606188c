#pragma once

#include <array>

namespace pansurv {

/// Seconds since the program started.
double seconds_elapsed();

enum class Activity {
  other,
  reading,
  writing,
  preprocessing,
  products,
  layers,
  loss,
  optimiser,
  metrics,
  communication
};
inline constexpr std::array activity_names = {"other",    "reading",      "writing", "preprocessing",
                                              "products", "layers",       "loss",    "optimiser",
                                              "metrics",  "communication"};

/// Where this rank's time has gone, and what it has sent.
struct TimeLedger {
  std::array<double, activity_names.size()> seconds{};
  double product_flops = 0;
  double messages = 0;
  double message_bytes = 0;
};

/// The ledger, brought up to now. For the main thread only.
TimeLedger& time_ledger();

/// Books the time of a scope to one activity, less that of the Timed scopes inside it.
class Timed {
 public:
  explicit Timed(Activity activity);
  ~Timed();
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

 private:
  Activity outer_;
};

}  // namespace pansurv
