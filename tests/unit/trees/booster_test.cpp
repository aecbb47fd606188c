#include "trees/booster.hpp"

#include "support.hpp"

namespace pansurv {
namespace {

TEST(Booster, StoredTreesGiveEachGroupsMeanAndSendMissingValuesTheLearntWay) {
  const auto missing = static_cast<float>(not_a_number);
  const std::vector<float> values{7, 1, 7, 1, 7, 2, 7, 2, 7, 3, 7, 3, 7, missing, 7, missing};
  const std::vector<float> labels{1, 3, 10, 12, -5, -7, 2, 2};
  TreeData data(values.data(), 8, 2);
  data.set_labels(labels);
  Booster booster(data, 1, {{"eta", "0.5"}, {"lambda", "0"}});
  booster.grow();
  booster.grow();
  const std::vector<TreeEnsemble> stored = ensembles_in(archive_of({TreeEnsemble(), booster.trees()}));
  const std::vector<float> means{2, 2, 11, 11, -6, -6, 2, 2};
  for (std::size_t i = 0; i < means.size(); ++i) {
    EXPECT_EQ(stored[0].predict(&values[2 * i]), 0);
    EXPECT_FLOAT_EQ(stored[1].predict(&values[2 * i]), 0.75F * means[i]);
  }
}

TEST(Booster, ABadParameterIsAnErrorOfOneLine) {
  const float value = 1;
  TreeData data(&value, 1, 1);
  data.set_labels({&value, 1});
  const std::string error = error_of([&] { Booster(data, 1, {{"objective", "none such"}}).grow(); });
  EXPECT_THAT(error,
              testing::AllOf(testing::StartsWith("XGBoost: "), testing::Not(testing::HasSubstr("\n"))));
}

}  // namespace
}  // namespace pansurv
