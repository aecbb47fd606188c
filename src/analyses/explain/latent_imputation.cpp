#include "analyses/explain/latent_space.hpp"
#include "analyses/explain/secant_layers.hpp"
#include "core/random.hpp"
#include "parallel/stop.hpp"

namespace pansurv {
namespace {

/// Hides some of the features that people have, restores them from the rest, and compares.
class Hiding {
 public:
  /// Sums for each term, of standardised values.
  enum Sum : Index { cells, truths, guesses, squared_truths, squared_guesses, products, sums };

  explicit Hiding(const LatentSpace& space)
      : space_(&space),
        scales_(space.features().scales),
        restorer_(scales_, all_masked(space.features()),
                  std::vector<double>(space.features().groups.size())) {
    const auto& fills = space.preprocessing().get<double>("terms/fill");
    const auto& levels = space.preprocessing().get<double>("terms/level");
    for (std::size_t t = 0; t < scales_.size(); ++t)
      gaps_.push_back(standardised(t, std::isnan(levels[t]) ? fills[t] : (fills[t] == levels[t] ? 1 : 0)));
  }

  /// Adds to [terms, sums] for the features for which hides(person, feature) holds.
  void add(const Matrix<double>& terms, const std::function<bool(Index, const Feature&)>& hides,
           Matrix<double>& tally) const {
    Matrix<double> hidden = terms;
    std::vector<std::vector<int>> judged(terms.rows());
    for (Index i = 0; i < terms.rows(); ++i) {
      for (const Feature& feature : space_->features().features) {
        const bool has_mask = feature.mask != Feature::no_mask;
        if ((has_mask && terms(i, feature.mask) > 0) || !hides(i, feature)) continue;
        if (has_mask) hidden(i, feature.mask) = gaps_[feature.mask];
        for (int t = feature.first_term; t < feature.first_term + feature.terms; ++t) {
          hidden(i, t) = gaps_[t];
          judged[i].push_back(t);
        }
      }
    }
    const Matrix<float> outputs = run_layers(space_->decoder(), space_->codes_of(hidden));
    std::vector<double> restored(scales_.size() + 1, 1);
    for (Index i = 0; i < terms.rows(); ++i) {
      restorer_.fill_gaps(&outputs(i, 0), restored.data());
      for (const int t : judged[i]) {
        const double truth = terms(i, t);
        const double guess = standardised(t, restored[t]);
        const std::array<double, sums> added{1, truth, guess, truth * truth, guess * guess, truth * guess};
        for (Index s = 0; s < sums; ++s) tally(t, s) += added[s];
      }
    }
  }

 private:
  /// With a mask after the last term, so that even a column without gaps in training is restored.
  static std::vector<Feature> all_masked(const VaeFeatures& stored) {
    std::vector<Feature> features = stored.features;
    for (Feature& feature : features) feature.mask = static_cast<int>(stored.scales.size());
    return features;
  }
  double standardised(std::size_t term, double value) const {
    return (value - scales_[term].mean) / scales_[term].deviation;
  }

  const LatentSpace* space_;
  std::vector<TermScale> scales_;
  Reconstruction restorer_;
  std::vector<double> gaps_;  ///< each term of someone who lacks its feature
};

double correlation_in(const double* sum) {
  const auto spread = [&](Hiding::Sum plain, Hiding::Sum squared) {
    const double squares = sum[squared] - sum[plain] * sum[plain] / sum[Hiding::cells];
    return squares > 1e-9 * sum[squared] ? squares : not_a_number;
  };
  return (sum[Hiding::products] - sum[Hiding::truths] * sum[Hiding::guesses] / sum[Hiding::cells]) /
         std::sqrt(spread(Hiding::truths, Hiding::squared_truths) *
                   spread(Hiding::guesses, Hiding::squared_guesses));
}

}  // namespace

Archive measure_imputation(const ExplainedModel& model, const LatentSpace& space) {
  const Communicator& world = model.workspace.world;
  const VaeFeatures& features = space.features();
  const std::span<const Index> rows = share_of(world, model.people);
  const Hiding hiding(space);
  std::array<Matrix<double>, 2> tallies;
  tallies.fill(Matrix<double>::Zero(space.encoder().terms(), Index{Hiding::sums}));
  if (stop_requested(world)) stop_at_checkpoint();
  world.agree([&] {
    space.encoder().encode(rows, [&](Range block, const Matrix<double>& terms) {
      const auto at_random = [&](Index i, const Feature& feature) {
        // Answers that share a mask are hidden together.
        const int unit = feature.mask != Feature::no_mask ? feature.mask : feature.first_term;
        return Random(model.workspace.study.seed(), Purpose::hidden_cells, rows[block.begin + i], unit)
                   .uniform() < model.options.hidden_share;
      };
      hiding.add(terms, at_random, tallies[0]);
      for (int group = 0; group < std::ssize(features.groups); ++group)
        hiding.add(
            terms, [&](Index, const Feature& feature) { return feature.group == group; }, tallies[1]);
    });
  });
  for (Matrix<double>& tally : tallies) world.sum(tally.data(), tally.size());

  std::vector<std::string> names, groups;
  std::vector<double> correlations, explained;
  std::vector<Index> cells;
  for (const Feature& feature : features.features) {
    for (int t = feature.first_term; t < feature.first_term + feature.terms; ++t) {
      names.push_back(space.encoder().names()[t]);
      groups.push_back(features.groups[feature.group]);
      for (const Matrix<double>& tally : tallies) {
        const double* sum = &tally(t, 0);
        cells.push_back(static_cast<Index>(sum[Hiding::cells]));
        correlations.push_back(correlation_in(sum));
        // The training mean of a standardised term is 0.
        explained.push_back(sum[Hiding::squared_truths] > 0
                                ? (2 * sum[Hiding::products] - sum[Hiding::squared_guesses]) /
                                      sum[Hiding::squared_truths]
                                : not_a_number);
      }
    }
  }
  const Shape shape{std::ssize(names), 2};
  Archive stored;
  stored.put("term", names);
  stored.put("group", groups);
  stored.put("hidden", std::vector<std::string>{"cells", "group"});
  stored.put("cells", cells, shape);
  stored.put("correlation", correlations, shape);
  stored.put("r_squared", explained, shape);
  return stored;
}

}  // namespace pansurv
