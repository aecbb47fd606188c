#pragma once

#include "parameters/keys.hpp"

namespace pansurv {

enum class TimeUnit { days, months, years };
enum class TimeScale { followup, age };
enum class Ties { efron, breslow };

inline const char* name_of(TimeScale scale) { return scale == TimeScale::age ? "age" : "followup"; }

struct TimeOptions {
  TimeUnit unit = TimeUnit::days;
  TimeScale scale = TimeScale::followup;
  Ties ties = Ties::efron;

  double days_per_unit() const {
    if (unit == TimeUnit::days) return 1;
    return unit == TimeUnit::months ? days_per_year / 12 : days_per_year;
  }

  void declare(Keys& keys) {
    keys.choice("unit", unit, {"days", "months", "years"},
                "The unit of numeric times. A year is 365.25 days.");
    keys.choice("scale", scale, {"followup", "age"},
                "The time axis of risk sets. With `age`, people enter at their baseline age.");
    keys.choice("ties", ties, {"efron", "breslow"}, "How the Cox likelihood treats events at the same time.");
  }
};

}  // namespace pansurv
