#include "survival/absolute_risk.hpp"

#include <rapidcheck.h>

#include <cmath>
#include <map>

#include "core/random.hpp"
#include "support.hpp"

namespace pansurv {
namespace {

BaselineHazard random_hazard(Random& random, double total) {
  BaselineHazard hazard{{}, {}, 0, 1000};
  double sum = 0;
  for (int day = 1; day <= 1000; ++day) {
    if (random.below(3) != 0) continue;
    hazard.times.push_back(day - 0.25);
    hazard.cumulative.push_back(sum += total * random.uniform() * day / 80000);
  }
  return hazard;
}

double risk_day_by_day(const BaselineHazard& event, const BaselineHazard& death, const Exposure& p,
                       double days) {
  double free = 1, risk = 0;
  for (int day = static_cast<int>(p.entry); day < p.origin + days; ++day) {
    const double own = p.ratio * (event.at(day + 1) - event.at(day));
    const double both = own + p.death_ratio * (death.at(day + 1) - death.at(day));
    if (own > 0) risk -= free * own / both * std::expm1(-both);
    free *= std::exp(-both);
  }
  return risk;
}

TEST(AbsoluteRisk, EqualsTheSumOverEveryTime) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed, Purpose::simulation, 0);
    const BaselineHazard event = random_hazard(random, *rc::gen::element(1e-4, 0.1, 3.0));
    const BaselineHazard death = random_hazard(random, *rc::gen::element(0.0, 0.3, 3.0));
    std::vector<Exposure> people;
    for (int i = 0; i < 20; ++i) {
      const auto age = static_cast<double>(random.below(600));
      people.push_back(
          {age, age, std::exp(3 * random.normal()), std::exp(3 * random.normal()), death.at(age)});
    }
    const std::vector<double> risks = AbsoluteRisk(event, &death)(people, 400);
    for (std::size_t i = 0; i < people.size(); ++i) {
      const double expected = risk_day_by_day(event, death, people[i], 400);
      RC_ASSERT(std::abs(risks[i] - expected) <= 1e-8 * expected);
    }
  }));
}

TEST(AbsoluteRisk, IsNotExtrapolated) {
  const BaselineHazard event{{50, 70}, {0.1, 0.3}, 40, 80};
  const std::vector<Exposure> people = {{39, 39}, {40, 40, 2}, {60, 60}, {61, 61}, {45, 45, not_a_number}};
  EXPECT_THAT(AbsoluteRisk(event, nullptr)(people, 20),
              testing::ElementsAre(testing::IsNan(), testing::DoubleEq(-std::expm1(-0.2)),
                                   testing::DoubleNear(-std::expm1(-0.2), 1e-15), testing::IsNan(),
                                   testing::IsNan()));
}

TEST(BaselineHazard, CountsEachDistinctTimeOnceOnAnyRanks) {
  // Times 1, 1, 2, 3 with events at the first three, and ratios 1, 2, 3, 4.
  const Range share = uneven_share(4);
  FollowUp mine;
  mine.exit_class = {0};
  std::vector<double> scores;
  for (Index i = share.begin; i < share.end; ++i) {
    mine.entry.push_back(0);
    mine.exit.push_back(3);
    if (i < 3) mine.records.push_back({0, Status::event, i < 2 ? 1.0 : 2.0});
    mine.first_record.push_back(std::ssize(mine.records));
    scores.push_back(std::log(static_cast<double>(i + 1)));
  }
  const Timeline timeline(world(), mine, TimeScale::followup);
  for (const auto& [ties, first] :
       std::map<Ties, double>{{Ties::breslow, 0.2}, {Ties::efron, 0.1 + 1 / 8.5}}) {
    BaselineEstimator estimator(world(), timeline, ties);
    estimator.add(0, subjects_of(timeline, 0, scores.data()));
    const BaselineHazard hazard = estimator.finish(0).at(0);
    EXPECT_EQ(hazard.at(0.9), 0);
    EXPECT_NEAR(hazard.at(1), first, 1e-15);
    EXPECT_NEAR(hazard.at(2), first + 1 / 7.0, 1e-15);
    EXPECT_NEAR(hazard.last_exit, 3, 1e-6);
  }
}

}  // namespace
}  // namespace pansurv
