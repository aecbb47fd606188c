#include "models/linear/regression_terms.hpp"

#include "models/linear/episode_terms.hpp"
#include "survival/imputation_context.hpp"

namespace pansurv {
namespace {

Matrix<double> joined_columns(Index own, const Matrix<double>& filled, Index terms,
                              const Matrix<double>& nuisance) {
  Matrix<double> values = Matrix<double>::Zero(filled.rows(), own + terms + nuisance.cols());
  for (Index i = 0; i < values.rows(); ++i) {
    double* row = values.data() + i * values.cols();
    if (own > 0) row[0] = 1;
    std::copy_n(filled.data() + i * filled.cols(), terms, row + own);
    std::copy_n(nuisance.data() + i * nuisance.cols(), nuisance.cols(), row + own + terms);
  }
  return values;
}

/// Fills the gaps of episodes as those of people are filled, by a model that is learnt from a sample of them.
class EpisodeGaps {
 public:
  /// Collective.
  EpisodeGaps(const FitJob& job, const RegressionSetting& setting)
      : job_(job), episodes_(*episodes_of(job, job.training)) {
    const EpisodeFollowUp& follow_up = episodes_.follow_up;
    std::vector<int> strata(job.comm.any(!setting.strata.empty()) ? follow_up.people() : 0);
    for (Index i = 0; i < std::ssize(strata); ++i)
      strata[i] = follow_up.of(i).size() > 0 ? setting.strata[follow_up.first[i]] : 0;
    fixed_ = with_risk_set_columns(
        job.comm, Matrix<double>(follow_up.people(), 0),
        setting.scale == TimeScale::age ? job.training.follow_up.age : std::vector<double>(), strata);
    persons_ = follow_up.repeated(places_in({0, follow_up.people()}));

    constexpr Index ample_episodes = 200'000;
    const auto one_in =
        static_cast<std::uint64_t>(divide_up(job.comm.sum_of(follow_up.size()), ample_episodes));
    std::vector<Index> some = places_in({0, follow_up.size()});
    std::erase_if(some, [&](Index e) { return Fingerprint().add(episodes_.rows[e]).value() % one_in != 0; });
    std::vector<double> weights;
    for (const Index e : setting.weights.empty() ? std::vector<Index>() : some)
      weights.push_back(setting.weights[e]);
    Matrix<double> values;
    job.comm.agree([&] { values = with_gaps(some); });
    indicators_ = choose_gap_indicators(job.comm, values);
    model_.emplace(job.comm, values, weights);
  }

  Index nuisance_terms() const { return std::ssize(indicators_); }

  /// The encoder's terms, and then what the risk sets hold fixed.
  Matrix<double> with_gaps(const std::vector<Index>& episodes) const {
    Rows rows;
    for (const Index e : episodes) rows.push_back(episodes_.rows[e]);
    Matrix<double> values(std::ssize(rows), job_.encoder.terms() + fixed_.cols());
    values.leftCols(job_.encoder.terms()) = job_.encoder.with_gaps(rows);
    for (Index n = 0; n < values.rows(); ++n)
      values.row(n).tail(fixed_.cols()) = fixed_.row(persons_[episodes[n]]);
    return values;
  }

  /// From the result of with_gaps() to the encoder's terms and the nuisance terms.
  Matrix<double> filled(Matrix<double> values) const {
    const Matrix<double> nuisance = gap_indicators(indicators_, values);
    model_.value().fill(values);
    return joined_columns(0, values, job_.encoder.terms(), nuisance);
  }

 private:
  const FitJob& job_;
  const EpisodeSample& episodes_;
  Matrix<double> fixed_;  ///< for each person
  std::vector<Index> persons_;
  std::vector<GapIndicator> indicators_;
  std::optional<NormalModel> model_;
};

}  // namespace

void RegressionTerms::follow_episodes(const FitJob& job, const RegressionSetting& setting) {
  const Index terms = job.encoder.terms();
  std::optional<EpisodeGaps> gaps;
  if (job.encoder.fills_by_expectation() && setting.ridge == 0) gaps.emplace(job, setting);
  TermShapes shapes(job.encoder.means(), job.encoder.deviations());
  const ReadEpisodes encode = encoded_episodes(job, job.training);
  const auto read = [&](Range episodes, Matrix<double>& values) {
    if (gaps) {
      values = gaps->with_gaps(places_in(episodes));
    } else {
      encode(episodes, values);
    }
    if (job.tests_terms) shapes.add(values.leftCols(terms));
    if (gaps) values = gaps->filled(std::move(values));
  };
  single_.emplace(
      job.comm,
      design_of_episodes<double>(job, job.training, terms + (gaps ? gaps->nuisance_terms() : 0), read), 0,
      setting.ridge);
  if (job.tests_terms) shapes_ = shapes.found(job.comm);
}

RegressionTerms::RegressionTerms(const FitJob& job, const RegressionSetting& setting) {
  const Encoder& encoder = job.encoder;
  const auto find_shapes = [&](const Eigen::Ref<const Matrix<double>>& terms) {
    if (!job.tests_terms) return;
    TermShapes shapes(encoder.means(), encoder.deviations());
    shapes.add(terms);
    shapes_ = shapes.found(job.comm);
  };
  if (episodes_of(job, job.training) != nullptr) {
    follow_episodes(job, setting);
    return;
  }
  if (!encoder.fills_by_expectation() || setting.ridge > 0) {
    single_.emplace(job.comm, design_of<double>(job, job.training, setting.own), setting.own, setting.ridge);
    find_shapes(single_->design.values().rightCols(encoder.terms()));
    return;
  }
  Matrix<double> values;
  job.comm.agree([&] { values = encoder.with_gaps(job.training.rows); });
  find_shapes(values);
  const Matrix<double> nuisance = job.imputations > 0 ? Matrix<double>() : gap_indicators(job.comm, values);
  if (job.tests_terms && job.imputations == 0) {
    slopes_ = GapSlopes(job.comm, values);
    filling_errors_ = FillingErrors(job.comm, values);
  }
  values = with_risk_set_columns(
      job.comm, values, setting.scale == TimeScale::age ? job.training.follow_up.age : std::vector<double>(),
      setting.strata);
  if (job.imputations > 0) {
    with_gaps_ = std::move(values);
    return;
  }
  const NormalModel model(job.comm, values, setting.weights);
  model.fill(values);
  filling_errors_.fill_with(model);
  fills_ = slopes_.fills_in(job.comm, values);
  single_.emplace(job.comm, joined_columns(setting.own, values, encoder.terms(), nuisance), setting.own, 0);
}

Matrix<double> RegressionTerms::with_slopes(Index own, const std::vector<Index>& slopes) const {
  const Matrix<double>& plain = single_.value().design.values();
  Matrix<double> values(plain.rows(), plain.cols() + std::ssize(slopes));
  values.leftCols(plain.cols()) = plain;
  for (Index s = 0; s < std::ssize(slopes); ++s) {
    const std::vector<double> term = slopes_.term(fills_, plain.rightCols(plain.cols() - own), slopes[s]);
    values.col(plain.cols() + s) = as_array(term.data(), plain.rows());
  }
  return values;
}

void RegressionTerms::for_designs(const FitJob& job, const RegressionSetting& setting,
                                  const std::function<void(SolvableDesign&)>& use) {
  if (single_) return use(*single_);
  const Timeline timeline(job.comm, part_of(job.training.follow_up, job.outcomes), setting.scale,
                          setting.strata);
  const MultipleImputation imputation =
      imputation_given_outcome(job.comm, with_gaps_, timeline, 0, setting.weights, job.training.rows);
  for (int m = 0; m < job.imputations; ++m) {
    SolvableDesign design(job.comm,
                          joined_columns(setting.own, imputation.completed(m), job.encoder.terms(), {}),
                          setting.own, 0);
    use(design);
  }
}

}  // namespace pansurv
