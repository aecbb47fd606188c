#include "metrics/concordance.hpp"

#include <rapidcheck.h>

#include <cmath>

#include "metrics/samples.hpp"
#include "support.hpp"

namespace pansurv {
namespace {

PairCounts every_pair(const std::vector<Subject>& subjects) {
  PairCounts counts;
  for (const Subject& a : subjects) {
    if (a.ending != Ending::event) continue;
    for (const Subject& b : subjects) {
      if (b.entry >= a.exit || b.exit < a.exit || (b.exit == a.exit && b.ending == Ending::event)) continue;
      counts.concordant += a.score > b.score;
      counts.discordant += a.score < b.score;
      counts.tied += a.score == b.score;
    }
  }
  return counts;
}

std::array<double, 3> listed(const PairCounts& c) { return {c.concordant, c.discordant, c.tied}; }

TEST(Concordance, TiedScoresCountOneHalf) {
  const std::vector<Subject> subjects = {
      {0, 1, 2, 0, Ending::event}, {0, 2, 2, 1, Ending::event}, {0, 3, 1, 2, Ending::event}};
  const PairCounts counts = Concordance(subjects).count();
  EXPECT_THAT(listed(counts), testing::ElementsAre(2, 0, 1));
  EXPECT_DOUBLE_EQ(counts.c_index(), 5.0 / 6);
}

TEST(Concordance, EqualsCountingEveryPairOfEveryResample) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed, bool delayed) {
    const auto subjects = random_subjects(seed, *rc::gen::inRange(0, 300), *rc::gen::element(1, 4, 1000),
                                          *rc::gen::element(1, 5, 100000), delayed);
    const Concordance pairs(subjects);
    RC_ASSERT(listed(pairs.count()) == listed(every_pair(subjects)));
    const auto weights = weights_for(subjects.size());
    const auto counts = pairs.count(weights);
    RC_ASSERT(listed(counts[0]) == listed(pairs.count()));
    const int lane = *rc::gen::inRange(1, lanes);
    RC_ASSERT(listed(counts[lane]) == listed(every_pair(repeated(subjects, weights, lane))));
  }));
}

TEST(Concordance, IsTheSameHoweverPeopleAreSplitOverRanks) {
  constexpr Index people = 90, outcomes = 4;
  FollowUp mine;
  mine.exit_class.assign(outcomes, 0);
  std::vector<double> scores;
  std::vector<std::vector<Subject>> everyone(outcomes);
  const Range share = uneven_share(people);
  for (int i = 0; i < people; ++i) {
    Random random(3, Purpose::simulation, i);
    const bool here = i >= share.begin && i < share.end;
    const Tick age = 40 + random.below(4), end = 1000 + random.below(5);
    for (int k = 0; k < outcomes; ++k) {
      const double score = random.below(10) == 0 ? not_a_number : static_cast<double>(random.below(20));
      const Index fate = k == 1 ? 9 : random.below(5);  // outcome 1 has no events
      const Tick exit = fate == 0 ? 100 * (1 + random.below(9)) : end;
      if (fate != 1 && !std::isnan(score)) {
        everyone[k].push_back(
            {age * 1461, age * 1461 + 4 * exit, score, i, fate == 0 ? Ending::event : Ending::censored});
      }
      if (!here) continue;
      scores.push_back(score);
      if (fate == 0) mine.records.push_back({k, Status::event, static_cast<double>(exit)});
      if (fate == 1) mine.records.push_back({k, Status::prevalent, not_a_number});
    }
    if (!here) continue;
    mine.entry.push_back(0);
    mine.exit.push_back(static_cast<double>(end));
    mine.age.push_back(static_cast<double>(age));
    mine.first_record.push_back(std::ssize(mine.records));
  }
  const std::vector<double> c = harrell_c(world(), Timeline(world(), mine, TimeScale::age), scores.data());
  for (const int k : {0, 2, 3}) EXPECT_EQ(c[k], every_pair(everyone[k]).c_index());
  EXPECT_TRUE(std::isnan(c[1]));
}

TEST(Resamples, WeightsArePoissonAndFollowThePersonsKey) {
  const auto weights = weights_for(2000, 1);
  double sum = 0, squares = 0;
  for (const Copies& copies : weights) {
    for (const int w : copies) {
      sum += w;
      squares += (w - 1) * (w - 1);
    }
  }
  EXPECT_NEAR(sum / 2000 / lanes, 1, 0.01);
  EXPECT_NEAR(squares / 2000 / lanes, 1, 0.02);
  const std::uint64_t key = 77;
  EXPECT_TRUE(draw_weights(1, {&key, 1}, 1)[0] == weights[77]);
  EXPECT_FALSE(draw_weights(1, {&key, 1}, 2)[0] == weights[77]);
}

TEST(Resamples, AnIntervalNeedsMostResamples) {
  std::vector<double> values(101);
  std::iota(values.rbegin(), values.rend(), 0);
  EXPECT_THAT(percentile_interval(values),
              testing::ElementsAre(testing::DoubleEq(2.5), testing::DoubleEq(97.5)));
  std::fill_n(values.begin(), 11, not_a_number);
  EXPECT_TRUE(std::isnan(percentile_interval(values)[0]));
}

}  // namespace
}  // namespace pansurv
