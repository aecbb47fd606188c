#include "tables/write/sharing.hpp"

namespace pansurv {

void Sharing::declare(Keys& keys) {
  keys.add("min_count", min_count,
           "The smallest count of people that `tables/` and the report [may show](reference/sharing.md). "
           "Other counts are rounded to multiples of it.")
      .at_least(0);
}

}  // namespace pansurv
