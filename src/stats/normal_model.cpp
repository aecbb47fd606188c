#include "stats/normal_model.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "core/product.hpp"
#include "core/random.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// For each set of columns, the rows that lack just those.
using GapPatterns = std::map<std::vector<int>, std::vector<Index>>;

GapPatterns gap_patterns(const Matrix<double>& values, std::span<const double> weights) {
  GapPatterns patterns;
  std::vector<int> gaps;
  for (Index i = 0; i < values.rows(); ++i) {
    if (!weights.empty() && weights[i] == 0) continue;
    gaps.clear();
    for (int j = 0; j < values.cols(); ++j) {
      if (std::isnan(values(i, j))) gaps.push_back(j);
    }
    patterns[gaps].push_back(i);
  }
  return patterns;
}

/// The distribution of some columns given the others.
class GivenTheRest {
 public:
  explicit GivenTheRest(const NormalModel& model)
      : model_(&model), weighted_mean_(model.precision() * model.mean()) {}

  void choose(const std::vector<int>& gaps) {
    gaps_ = &gaps;
    factor_.compute(model_->precision()(gaps, gaps));
    found_.resize(std::ssize(gaps));
  }
  /// Sets a row's gaps to their expectations. The row holds values times `scale`.
  void expect(double* row, double scale) {
    for (const int j : *gaps_) row[j] = 0;
    const auto values = Eigen::RowVectorXd::Map(row, weighted_mean_.size());
    for (Index g = 0; g < found_.size(); ++g)
      found_[g] = scale * weighted_mean_[(*gaps_)[g]] - model_->precision().row((*gaps_)[g]).dot(values);
    factor_.solveInPlace(found_);
    for (Index g = 0; g < found_.size(); ++g) row[(*gaps_)[g]] = found_[g];
  }
  void add_noise(double* row, Random random) {
    for (double& value : found_) value = random.normal();
    factor_.matrixU().solveInPlace(found_);
    for (Index g = 0; g < found_.size(); ++g) row[(*gaps_)[g]] += found_[g];
  }
  /// Adds the conditional covariance, times `weight`, to the gaps' cells of `sums`.
  void add_covariance(double weight, Matrix<double>& sums) {
    for (Index g = 0; g < found_.size(); ++g) {
      found_.setUnit(g);
      factor_.solveInPlace(found_);
      for (Index h = 0; h < found_.size(); ++h) sums((*gaps_)[g], (*gaps_)[h]) += weight * found_[h];
    }
  }

 private:
  const NormalModel* model_;
  Vector<double> weighted_mean_;  ///< the precision times the mean
  const std::vector<int>* gaps_ = nullptr;
  Eigen::LLT<Eigen::MatrixXd> factor_;
  Vector<double> found_;
};

void add_products(const Matrix<double>& rows, Index count, Matrix<double>& sums) {
  Matrix<double> part(sums.rows(), sums.cols());
  for_blocks(count, 2048, [&](Range block) {
    const auto some = rows.middleRows(block.begin, block.size());
    multiply(factor(some).transposed(), factor(some), part.data());
    sums += part;
  });
}

/// Moments are the means of the products of the columns and, last, a constant 1.
std::optional<NormalModel> model_with_moments(const Matrix<double>& moments) {
  const Index p = moments.rows() - 1;
  const Vector<double> mean = moments.col(p).head(p);
  const Eigen::LLT<Eigen::MatrixXd> covariance(moments.topLeftCorner(p, p) - mean * mean.transpose());
  if (covariance.info() != Eigen::Success) return std::nullopt;
  return NormalModel(mean, covariance.solve(Eigen::MatrixXd::Identity(p, p)));
}

Matrix<double> moments_under(const NormalModel& model) {
  const Index p = model.mean().size();
  Vector<double> mean = Vector<double>::Ones(p + 1);
  mean.head(p) = model.mean();
  Matrix<double> moments = mean * mean.transpose();
  moments.topLeftCorner(p, p) +=
      Eigen::LLT<Eigen::MatrixXd>(model.precision()).solve(Eigen::MatrixXd::Identity(p, p));
  return moments;
}

/// The steps of EM. A row here is a person's values and a 1, times the root of their weight. Expectations are
/// linear in such a row, so the many people of a common pattern are replaced by a few rows with the same
/// products, and a step then costs nothing for each of them.
class ExpectationSteps {
 public:
  ExpectationSteps(Communicator comm, const Matrix<double>& values, std::span<const double> weights)
      : comm_(std::move(comm)), width_(values.cols() + 1) {
    const GapPatterns patterns = gap_patterns(values, weights);
    const auto is_common = [&](const std::vector<Index>& people) { return std::ssize(people) > 2 * width_; };
    Index count = 0;
    for (const auto& pattern : patterns)
      count += is_common(pattern.second) ? width_ : std::ssize(pattern.second);
    rows_.resize(count, width_);
    const auto copy = [&](std::span<const Index> people, double* row) {
      for (const Index i : people) {
        const double root = weights.empty() ? 1 : std::sqrt(weights[i]);
        for (const double value : values.row(i)) *row++ = std::isnan(value) ? 0 : root * value;
        *row++ = root;
      }
    };
    Matrix<double> block(1024, width_);
    count = 0;
    for (const auto& pattern : patterns) {
      const std::span<const Index> people = pattern.second;
      const Range rows{count, count + (is_common(pattern.second) ? width_ : std::ssize(people))};
      count = rows.end;
      groups_.emplace_back(pattern.first, rows);
      if (!is_common(pattern.second)) {
        copy(people, rows_.row(rows.begin).data());
        continue;
      }
      Matrix<double> products = Matrix<double>::Zero(width_, width_);
      for_blocks(std::ssize(people), block.rows(), [&](Range some) {
        copy(people.subspan(some.begin, some.size()), block.data());
        add_products(block, some.size(), products);
      });
      put_root(std::move(products), rows.begin);
    }
  }

  /// The moments that are expected under a model.
  Matrix<double> next(const NormalModel& model) {
    const Index p = width_ - 1;
    Matrix<double> sums = Matrix<double>::Zero(width_, width_);
    GivenTheRest given(model);
    for (const auto& [gaps, rows] : groups_) {
      if (gaps.empty()) continue;
      given.choose(gaps);
      for (Index i = rows.begin; i < rows.end; ++i) given.expect(rows_.row(i).data(), rows_(i, p));
      given.add_covariance(rows_.col(p).segment(rows.begin, rows.size()).squaredNorm(), sums);
    }
    add_products(rows_, rows_.rows(), sums);
    comm_.sum(sums.data(), sums.size());
    // One more person, whose values are independent, keeps collinear and constant columns invertible.
    sums.diagonal().array() += 1;
    return sums / sums(p, p);
  }

 private:
  /// Writes rows with these sums of products: their Cholesky factor, with zeros for a column that adds
  /// nothing.
  void put_root(Matrix<double> products, Index first) {
    const Vector<double> squares = products.diagonal();
    for (Index j = 0; j < width_; ++j) {
      auto root = rows_.row(first + j);
      root.setZero();
      if (!(products(j, j) > 1e-12 * squares[j])) continue;
      root.tail(width_ - j) = products.row(j).tail(width_ - j) / std::sqrt(products(j, j));
      for (Index i = j + 1; i < width_; ++i)
        products.row(i).tail(width_ - i) -= root[i] * root.tail(width_ - i);
    }
  }

  Communicator comm_;
  Index width_;
  Matrix<double> rows_;
  std::vector<std::pair<std::vector<int>, Range>> groups_;
};

}  // namespace

NormalModel::NormalModel(const Communicator& comm, const Matrix<double>& values,
                         std::span<const double> weights, const NormalModel* start) {
  const Timed timed(Activity::preprocessing);
  constexpr int most_rounds = 60;
  constexpr double tolerance = 1e-4;
  ExpectationSteps steps(comm, values, weights);
  const auto step_from = [&](const Matrix<double>& moments) {
    return steps.next(model_with_moments(moments).value());
  };
  const Index width = values.cols() + 1;
  Matrix<double> moments =
      step_from(start != nullptr ? moments_under(*start) : Matrix<double>::Identity(width, width));
  for (int round = 0; round < most_rounds; ++round) {
    const Matrix<double> first = step_from(moments) - moments;
    if (first.cwiseAbs().maxCoeff() < tolerance) {
      moments += first;
      break;
    }
    // EM crawls when most values are missing. Varadhan and Roland's extrapolation of two steps makes up for
    // it.
    const Matrix<double> second = step_from(moments + first) - moments - 2 * first;
    const double reach = std::clamp(first.norm() / second.norm(), 1.0, 30.0);
    const std::optional<NormalModel> ahead =
        model_with_moments(moments + 2 * reach * first + reach * reach * second);
    moments = ahead ? steps.next(*ahead) : Matrix<double>(moments + 2 * first + second);
  }
  *this = model_with_moments(moments).value();
}

void NormalModel::fill(Matrix<double>& values) const { replace_gaps(values, {}, 0); }

void NormalModel::draw(Matrix<double>& values, std::span<const Index> keys, int draw) const {
  replace_gaps(values, keys, draw);
}

void NormalModel::replace_gaps(Matrix<double>& values, std::span<const Index> keys, int draw) const {
  GivenTheRest given(*this);
  for (const auto& [gaps, rows] : gap_patterns(values, {})) {
    if (gaps.empty()) continue;
    given.choose(gaps);
    for (const Index i : rows) {
      given.expect(values.row(i).data(), 1);
      if (!keys.empty())
        given.add_noise(values.row(i).data(), Random(1, Purpose::hidden_cells, keys[i], draw));
    }
  }
}

MultipleImputation::MultipleImputation(Communicator comm, Matrix<double> values, std::vector<double> weights,
                                       std::vector<Index> keys)
    : comm_(std::move(comm)),
      values_(std::move(values)),
      weights_(std::move(weights)),
      keys_(std::move(keys)),
      best_(comm_, values_, weights_) {}

Matrix<double> MultipleImputation::completed(int imputation) const {
  std::vector<double> resampled = weights_;
  for (std::size_t i = 0; i < resampled.size(); ++i)
    resampled[i] *= -std::log(Random(0, Purpose::hidden_cells, keys_[i], imputation).uniform());
  Matrix<double> values = values_;
  NormalModel(comm_, values_, resampled, &best_).draw(values, keys_, imputation);
  return values;
}

std::vector<double> count_gaps(const Communicator& comm, const Matrix<double>& values) {
  std::vector<double> gaps(values.cols());
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) gaps[j] += std::isnan(values(i, j)) ? 1 : 0;
  }
  comm.sum(gaps);
  return gaps;
}

std::vector<GapIndicator> choose_gap_indicators(const Communicator& comm, const Matrix<double>& values) {
  constexpr double least_share = 0.02;
  constexpr std::size_t most_indicators = 20;
  const std::vector<double> gaps = count_gaps(comm, values);
  const auto people = static_cast<double>(comm.sum_of(values.rows()));
  std::vector<Index> offered = places_in({0, values.cols()});
  std::erase_if(offered, [&](Index j) { return std::min(gaps[j], people - gaps[j]) < least_share * people; });
  std::ranges::stable_sort(offered, {}, [&](Index j) { return -gaps[j]; });

  std::vector<Index> chosen;
  for (const Index j : offered) {
    const auto is_alike = [&](Index other) {
      if (gaps[other] - gaps[j] >= least_share * people) return false;
      const Index unlike = (values.col(j).array().isNaN() != values.col(other).array().isNaN()).count();
      return static_cast<double>(comm.sum_of(unlike)) < least_share * people;
    };
    if (chosen.size() < most_indicators && std::ranges::none_of(chosen, is_alike)) chosen.push_back(j);
  }
  std::vector<GapIndicator> indicators;
  for (const Index j : chosen)
    indicators.push_back({j, 1 / std::sqrt(gaps[j] / people * (1 - gaps[j] / people))});
  return indicators;
}

Matrix<double> gap_indicators(const std::vector<GapIndicator>& chosen, const Matrix<double>& values) {
  Matrix<double> indicators(values.rows(), std::ssize(chosen));
  for (Index c = 0; c < indicators.cols(); ++c)
    indicators.col(c) = values.col(chosen[c].column).array().isNaN().cast<double>() * chosen[c].height;
  return indicators;
}

}  // namespace pansurv
