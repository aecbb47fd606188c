#pragma once

namespace pansurv {

/// A sum that people join and leave. The rounding error of every step is kept (Knuth's two-sum), so that one
/// huge term does not take the others' digits with it when it goes. V is a double or an array of them.
template <class V>
struct RunningSum {
  V high;
  V low;

  void add(const V& term) {
    const V sum = high + term;
    const V absorbed = sum - high;
    low += (high - (sum - absorbed)) + (term - absorbed);
    high = sum;
  }
};

}  // namespace pansurv
