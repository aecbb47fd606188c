#include "parallel/scheduler.hpp"

#include "support.hpp"

namespace pansurv {
namespace {

TEST(Scheduler, RunsEveryJobOnceOnGroupsOfEqualSize) {
  for (const int groups : {1, world().size()}) {
    std::vector<int> ranks_on_job(17);
    run_jobs(world(), groups, 17, "test", [&](const Communicator& group, Index job) {
      EXPECT_EQ(group.sum_of(1), world().size() / groups);
      ++ranks_on_job[job];
    });
    world().sum(ranks_on_job);
    EXPECT_THAT(ranks_on_job, testing::Each(world().size() / groups));
  }
}

TEST(Scheduler, OneJobsErrorReachesEveryRank) {
  const auto work = [](const Communicator&, Index job) {
    if (job == 4) bad_input("job {} is wrong", job);
  };
  EXPECT_EQ(error_of([&] { run_jobs(world(), world().size(), 9, "test", work); }), "job 4 is wrong");
}

TEST(Scheduler, KeepsRanksTogetherForOneJobOrLargeData) {
  EXPECT_EQ(choose_groups(world(), 0, 60, 1e6), world().size());
  EXPECT_EQ(choose_groups(world(), 0, 1, 1e6), 1);
  EXPECT_EQ(choose_groups(world(), 0, 60, 1e11), 1);
  EXPECT_EQ(choose_groups(world(), 1, 60, 1e6), 1);
}

TEST(Communicator, AgreesOnTheLowestFailingRanksError) {
  const int last = world().size() - 1;
  const auto work = [&] {
    if (world().rank() >= last / 2) bad_input("rank {}", world().rank());
  };
  EXPECT_EQ(error_of([&] { world().agree(work); }), fmt::format("rank {}", last / 2));
}

}  // namespace
}  // namespace pansurv
