#include "fitting/value_limits.hpp"

#include <cmath>

#include "features/encoder.hpp"
#include "fitting/selection.hpp"

namespace pansurv {

Archive value_limits(const Workspace& workspace, const ModelSpec& spec) {
  const Communicator& world = workspace.world;
  std::vector<Index> columns = workspace.plan.of(spec).inputs.columns();
  std::erase_if(columns, [&](Index j) { return workspace.cohort.columns()[j].categorical; });
  const Index count = std::ssize(columns);
  const Rows rows = rows_learnt_from(world, workspace, spec, workspace.split.training(Split::no_fold));
  std::vector<double> ends(2 * count, -infinity);  // minus the lowest values, and then the highest
  const SplitColumns split(workspace.cohort, columns);
  const Index dense = std::ssize(split.dense);
  std::vector<double> of_dense(2 * dense, -infinity);
  std::vector<Index> zeros(split.sparse.size(), std::ssize(share_of(world, rows)));
  // A comparison with NaN is false, so gaps are passed over.
  const auto widen = [](double& end, double value) { end = value > end ? value : end; };
  const auto take_in = [&](Index j, double lowest, double highest) {
    widen(ends[j], -lowest);
    widen(ends[count + j], highest);
  };
  world.agree([&] {
    split.read(share_of(world, rows), [&](Range, const Matrix<double>& values, const SparseCells& nonzeros) {
      for (Index i = 0; i < values.rows(); ++i) {
        const double* row = values.data() + i * dense;
        for (Index d = 0; d < dense; ++d) widen(of_dense[d], -row[d]);
        for (Index d = 0; d < dense; ++d) widen(of_dense[dense + d], row[d]);
      }
      for (const auto& [s, value] : nonzeros.cells) {
        take_in(split.sparse[s], value, value);
        --zeros[s];
      }
    });
  });
  for (Index d = 0; d < dense; ++d) take_in(split.dense[d], -of_dense[d], of_dense[dense + d]);
  for (std::size_t s = 0; s < zeros.size(); ++s) {
    if (zeros[s] > 0) take_in(split.sparse[s], 0, 0);
  }
  world.max(ends.data(), 2 * count);

  std::vector<std::string> names;
  std::vector<double> low, high;
  for (Index j = 0; j < count; ++j) {
    const double margin = (ends[j] + ends[count + j]) / 4;
    if (!(margin > 0 && margin < infinity)) continue;
    const double unit = std::pow(10, std::floor(std::log10(2 * margin)));
    names.push_back(workspace.cohort.columns()[columns[j]].name);
    low.push_back(-unit * std::ceil((ends[j] + margin) / unit));
    high.push_back(unit * std::ceil((ends[count + j] + margin) / unit));
  }
  Archive limits;
  if (names.empty()) return limits;
  limits.put("name", names);
  limits.put("low", low);
  limits.put("high", high);
  return limits;
}

}  // namespace pansurv
