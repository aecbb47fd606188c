#include "models/trees/tree_samples.hpp"

#include "core/timing.hpp"
#include "features/bound_columns.hpp"
#include "features/split_columns.hpp"
#include "models/trees/feature_sample.hpp"

namespace pansurv {
namespace {

Binning binning_of(const FitJob& job, int bins, bool sparse) {
  const ColumnSource& source = job.encoder.features();
  const std::vector<Column>& columns = source.columns();
  const Index dense = std::ssize(SplitColumns(source, every_column(source)).dense);
  const FeatureSample sample(job, std::clamp<Index>(10'000'000 / (dense + 1), 1024, 8192));
  const Timed timed(Activity::preprocessing);
  std::vector<FeatureBins> features;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    if (columns[j].categorical) {
      features.push_back(FeatureBins::of_category(sample.values_of(j), std::ssize(columns[j].levels)));
    } else if (std::optional<std::vector<float>> rare = sample.rare_values_of(j)) {
      features.push_back(FeatureBins::of_sparse_number(std::move(*rare), 0, bins));
    } else {
      features.push_back(FeatureBins::of_number(sample.values_of(j), bins));
    }
    if (!sparse) features.back().usual_bin = -1;
  }
  return Binning(std::move(features));
}

BinnedPeople binned(const FitJob& job, const Sample& sample, const Binning& binning) {
  std::vector<bool> whole;
  for (const FeatureBins& bins : binning.features)
    whole.push_back(!bins.is_sparse() || bins.usual_value != 0);
  const SplitColumns columns(job.encoder.features(), every_column(job.encoder.features()), whole);
  std::optional<BinnedPeople> people;
  job.comm.agree([&] {
    people.emplace(binning, std::ssize(sample.rows));
    columns.read(sample.rows, [&](Range, const Matrix<double>& values, const SparseCells& cells) {
      people->append(values, columns.dense, cells, columns.sparse);
    });
  });
  return std::move(people.value());
}

}  // namespace

TreeSamples::TreeSamples(const FitJob& job, int bins, bool sparse)
    : binning(binning_of(job, bins, sparse)),
      people{binned(job, job.training, binning), binned(job, job.validation, binning)} {}

BySample<RiskSets> risk_sets_by_sample(const FitJob& job) {
  const auto risk_sets_of = [&](const FollowUp& follow_up) {
    return RiskSets(job.comm, Timeline(job.comm, follow_up, job.time.scale), job.time.ties);
  };
  if (job.outcomes.size() == job.training.follow_up.outcomes())
    return {risk_sets_of(job.training.follow_up), risk_sets_of(job.validation.follow_up)};
  return {risk_sets_of(part_of(job.training.follow_up, job.outcomes)),
          risk_sets_of(part_of(job.validation.follow_up, job.outcomes))};
}

}  // namespace pansurv
