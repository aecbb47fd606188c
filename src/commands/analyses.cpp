#include "commands/analyses.hpp"

namespace pansurv {

const std::vector<Analysis>& analyses() {
  static const std::vector<Analysis> all = {};
  return all;
}

}  // namespace pansurv
