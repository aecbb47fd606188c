#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/product.hpp"
#include "core/random.hpp"
#include "features/impute/imputer.hpp"
#include "parallel/progress.hpp"
#include "trees/regression_forest.hpp"

namespace pansurv {
namespace {

/// The columns of a batch all see the values from before it, so ranks can share them out without changing
/// the result.
constexpr Index batch_columns = 32;
/// A category is imputed as one of its commonest levels.
constexpr Index most_voting_levels = 16;

/// One forest for each coordinate. A level's forest gives its probability; the commonest level needs none,
/// and gets what the others leave.
struct Forests {
  ProfileLayout layout;
  std::vector<float> typical;
  std::vector<TreeEnsemble> of_coordinate;

  /// Everyone's coordinates, with means and modes in the gaps.
  Matrix<float> start_from(const Matrix<float>& profiles) const {
    Matrix<float> filled(profiles.rows(), layout.coordinates());
    for (Index i = 0; i < profiles.rows(); ++i) {
      for (Index j = 0; j < layout.columns(); ++j)
        layout.place(j, std::isfinite(profiles(i, j)) ? profiles(i, j) : typical[j], filled.row(i).data());
    }
    return filled;
  }

  float predict(Index column, const float* coordinates) const {
    const Range own = layout.coordinates_of(column);
    if (!layout.is_category(column)) return of_coordinate[own.begin].predict(coordinates);
    float left = 1;
    float best = 0;
    Index chosen = 0;
    for (Index level = 0; level < own.size(); ++level) {
      const float share = of_coordinate[own.begin + level].predict(coordinates);
      left -= share;
      if (share > best) std::tie(best, chosen) = std::pair{share, level};
    }
    return best > left ? static_cast<float>(chosen) : typical[column];
  }

  /// Appends the predictions for those who lack this column.
  void predict_gaps(Index column, const Matrix<float>& profiles, const Matrix<float>& filled,
                    std::vector<float>& found) const {
    for (Index i = 0; i < profiles.rows(); ++i) {
      if (std::isnan(profiles(i, column))) found.push_back(predict(column, filled.row(i).data()));
    }
  }
};

/// Calls visit(person, column, value) with what predict_gaps found for these columns.
template <class Visit>
void for_gaps(Range columns, const Matrix<float>& profiles, const std::vector<float>& found,
              const Visit& visit) {
  auto next = found.begin();
  for (Index j = columns.begin; j < columns.end; ++j) {
    for (Index i = 0; i < profiles.rows(); ++i) {
      if (std::isnan(profiles(i, j))) visit(i, j, *next++);
    }
  }
}

class ForestImputer : public Imputer {
 public:
  ForestImputer(const Archive& state, const ProfileLayout& layout)
      : forests_{layout, state.get<float>("typical"), ensembles_in(state.under("forests"))},
        sweeps_(state.scalar<int>("sweeps")) {}

  void impute(Matrix<float>& profiles) const override {
    const Matrix<float> given = profiles;
    Matrix<float> filled = forests_.start_from(given);
    for (int sweep = 0; sweep < sweeps_; ++sweep) {
      for_blocks(given.cols(), batch_columns, [&](Range batch) {
        std::vector<float> found;
        for (Index j = batch.begin; j < batch.end; ++j) forests_.predict_gaps(j, given, filled, found);
        for_gaps(batch, given, found, [&](Index i, Index j, float value) {
          forests_.layout.place(j, value, filled.row(i).data());
          profiles(i, j) = value;
        });
      });
    }
  }

 private:
  Forests forests_;
  int sweeps_;
};

/// For each column, the coordinates of other columns that correlate most with any of its own. A forest's
/// cost then does not grow with the width of the group.
std::vector<std::vector<int>> choose_predictors(const ForestJob& job, Matrix<float> filled) {
  const Index width = filled.cols();
  filled.rowwise() -= Eigen::RowVectorXf(filled.colwise().mean());
  filled.array().rowwise() /= Eigen::RowVectorXf(filled.colwise().norm()).array().max(1e-6F);
  std::vector<std::vector<int>> chosen;
  Matrix<float> correlations;
  for_blocks(job.layout.columns(), 256, [&](Range columns) {
    const Range panel{job.layout.coordinates_of(columns.begin).begin,
                      job.layout.coordinates_of(columns.end - 1).end};
    correlations.resize(panel.size(), width);
    multiply(factor(filled.middleCols(panel.begin, panel.size())).transposed(), factor(filled),
             correlations.data());
    for (Index j = columns.begin; j < columns.end; ++j) {
      const Range own = job.layout.coordinates_of(j);
      const Eigen::RowVectorXf strength =
          correlations.middleRows(own.begin - panel.begin, own.size()).cwiseAbs().colwise().maxCoeff();
      std::vector<int> others(width);
      std::iota(others.begin(), others.end(), 0);
      others.erase(others.begin() + own.begin, others.begin() + own.end);
      const auto last = others.begin() + std::min<Index>(job.options.predictors, std::ssize(others));
      std::ranges::partial_sort(others, last, {}, [&](int c) { return std::pair{-strength[c], c}; });
      std::ranges::sort(chosen.emplace_back(others.begin(), last));
    }
  });
  return chosen;
}

/// The coordinates of a column that get a forest.
std::vector<Index> targets_of(const ForestJob& job, Index column, const std::vector<Index>& people) {
  const Range own = job.layout.coordinates_of(column);
  if (!job.layout.is_category(column)) return {own.begin};
  std::vector<Index> counts(own.size());
  for (const Index i : people) ++counts[static_cast<Index>(job.donors(i, column))];
  std::vector<Index> targets;
  for (Index level = 0; level < own.size(); ++level) {
    if (counts[level] >= job.options.leaf && static_cast<float>(level) != job.typical[column])
      targets.push_back(own.begin + level);
  }
  std::ranges::stable_sort(targets, {}, [&](Index c) { return -counts[c - own.begin]; });
  targets.resize(std::min(std::ssize(targets), most_voting_levels - 1));
  return targets;
}

/// Without predictors, or with too few people for one split, a column keeps its mean or mode.
void grow_forests(const ForestJob& job, Index column, int sweep, const std::vector<int>& predictors,
                  const Matrix<float>& filled, Forests& forests) {
  std::vector<Index> people;
  for (Index i = 0; i < filled.rows(); ++i) {
    if (std::isfinite(job.donors(i, column))) people.push_back(i);
  }
  if (predictors.empty() || std::ssize(people) < 2 * Index{job.options.leaf}) return;
  RegressionForests grower(filled(people, predictors).cast<double>(), job.options.depth, job.options.leaf);
  for (const Index target : targets_of(job, column, people)) {
    forests.of_coordinate[target] = grower.grow(filled(people, target).cast<double>(), job.options.trees,
                                                Random(job.seed, Purpose::preprocessing, target, sweep + 1));
    forests.of_coordinate[target].renumber_features(predictors);
  }
}

/// Gives every rank the forests that each grew for its share of a batch.
void share_forests(const Communicator& comm, Range batch, Range mine, Forests& forests) {
  std::vector<TreeEnsemble::Node> nodes;
  std::vector<Index> sizes;
  for (Index j = mine.begin; j < mine.end; ++j) {
    for (Index c = forests.layout.coordinates_of(j).begin; c < forests.layout.coordinates_of(j).end; ++c) {
      std::ranges::copy(forests.of_coordinate[c].nodes(), std::back_inserter(nodes));
      sizes.push_back(std::ssize(forests.of_coordinate[c].nodes()));
    }
  }
  nodes = comm.gather_all(nodes);
  Index coordinate = forests.layout.coordinates_of(batch.begin).begin;
  auto next = nodes.begin();
  for (const Index size : comm.gather_all(sizes)) {
    forests.of_coordinate[coordinate++] = TreeEnsemble(std::vector(next, next + size));
    next += size;
  }
}

}  // namespace

Archive fit_forests(const ForestJob& job, const std::optional<Archive>& saved, Checkpoint& checkpoint) {
  const ProfileLayout& layout = job.layout;
  Forests forests{layout, job.typical, std::vector<TreeEnsemble>(layout.coordinates())};
  Matrix<float> filled = forests.start_from(job.donors);
  const std::vector<std::vector<int>> predictors = choose_predictors(job, filled);
  Index done = 0;
  if (saved) {
    done = saved->scalar<Index>("batches_done");
    filled = saved->matrix<Matrix<float>>("filled");
    forests.of_coordinate = ensembles_in(saved->under("forests"));
  }

  const int sweeps = job.options.sweeps;
  const Index batches = divide_up(layout.columns(), batch_columns);
  Progress progress(job.comm, job.label + ", growing forests", static_cast<double>(sweeps * batches),
                    static_cast<double>(done));
  while (done < sweeps * batches) {
    const auto sweep = static_cast<int>(done / batches);
    const Index first = done % batches * batch_columns;
    const Range batch{first, std::min(first + batch_columns, layout.columns())};
    const Range share = job.comm.share(batch.size());
    const Range mine{first + share.begin, first + share.end};
    std::vector<float> found;
    job.comm.agree([&] {
      for (Index j = mine.begin; j < mine.end; ++j) {
        // A column that every donor has needs a forest only for those who are scored later.
        if (sweep + 1 < sweeps && !job.donors.col(j).array().isNaN().any()) continue;
        grow_forests(job, j, sweep, predictors[j], filled, forests);
        forests.predict_gaps(j, job.donors, filled, found);
      }
    });
    for_gaps(batch, job.donors, job.comm.gather_all(found),
             [&](Index i, Index j, float value) { layout.place(j, value, filled.row(i).data()); });
    share_forests(job.comm, batch, mine, forests);
    progress.update(static_cast<double>(++done), fmt::format("sweep {} of {}", sweep + 1, sweeps));
    checkpoint.offer([&] {
      Archive state;
      state.put_scalar("batches_done", done);
      state.put_matrix("filled", filled);
      state.insert("forests", archive_of(forests.of_coordinate));
      return state;
    });
  }
  Archive state;
  state.insert("forests", archive_of(forests.of_coordinate));
  state.put("typical", job.typical);
  state.put_scalar("sweeps", sweeps);
  return state;
}

std::unique_ptr<Imputer> forest_imputer(const Archive& state, const ProfileLayout& layout) {
  return std::make_unique<ForestImputer>(state, layout);
}

}  // namespace pansurv
