#include "screening/forward_selection.hpp"

#include <algorithm>
#include <cmath>

namespace pansurv {
namespace {

/// Orders by p and, where that is too small for a double, by the likelihood ratio.
std::pair<double, double> weakness(const Association& found) {
  return std::isnan(found.p) ? std::pair{infinity, 0.0} : std::pair{found.p, -found.likelihood_ratio};
}

}  // namespace

ForwardSelection::ForwardSelection(CoxScan& scan, const std::vector<Candidate>& candidates,
                                   const Rule& rule) {
  std::vector<Association> found = scan.test(candidates);
  std::vector<Index> waiting;
  for (Index c = 0; c < std::ssize(candidates); ++c) {
    p.push_back(found[c].p);
    if (p[c] <= rule.screen_p) waiting.push_back(c);
  }
  if (!rule.forward) {
    std::ranges::stable_sort(waiting, {}, [&](Index c) { return weakness(found[c]); });
    chosen.assign(waiting.begin(), waiting.begin() + std::min(rule.most, std::ssize(waiting)));
    return;
  }
  std::vector<const Regressor*> entered;
  while (!waiting.empty() && std::ssize(chosen) < rule.most) {
    std::vector<Candidate> others;
    for (const Index c : waiting) others.push_back(candidates[c]);
    scan.adjust_for(entered);
    found = scan.test(others);
    const Index best = std::ranges::min_element(found, {}, weakness) - found.begin();
    if (!(found[best].p <= rule.enter_p)) break;
    chosen.push_back(waiting[best]);
    waiting.erase(waiting.begin() + best);
    std::ranges::copy(others[best].terms, std::back_inserter(entered));
  }
}

}  // namespace pansurv
