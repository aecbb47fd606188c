#include "neural/batches.hpp"

#include <rapidcheck.h>

#include <algorithm>

#include "support.hpp"

namespace pansurv {
namespace {

/// For each person, their step and dropout key.
std::vector<Index> dealt_places(const Communicator& comm, Index people, Range mine, Index batch_size,
                                int epoch) {
  const Batches batches(comm, people, mine, batch_size, 9);
  std::vector<Index> places(2 * people);
  Index step = 0;
  for (const Batch& batch : batches.deal(epoch)) {
    ++step;
    EXPECT_LE(batch.size, batch_size);
    EXPECT_LE(batch.rows(), batches.capacity());
    for (Index i = 0; i < batch.rows(); ++i) {
      places[2 * (mine.begin + batch.people[i])] += step;
      places[2 * (mine.begin + batch.people[i]) + 1] += batch.keys[i];
    }
  }
  comm.sum(places);
  return places;
}

TEST(Batches, HoldEveryoneOnceAndAreTheSameOnAnyRanks) {
  EXPECT_TRUE(rc::check([] {
    const Index people = *rc::gen::inRange(1, 400);
    const Index size = *rc::gen::inRange(2, 50);
    const std::vector<Index> shared = dealt_places(world(), people, uneven_share(people), size, 3);
    RC_ASSERT(shared == dealt_places(Communicator::self(), people, {0, people}, size, 3));
    RC_ASSERT(std::ranges::count(shared, 0) == 0);
    RC_ASSERT(shared != dealt_places(Communicator::self(), people, {0, people}, size, 4));
  }));
}

}  // namespace
}  // namespace pansurv
