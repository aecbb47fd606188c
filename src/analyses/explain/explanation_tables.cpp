#include "analyses/explain/explanation_tables.hpp"

#include <cmath>
#include <map>
#include <set>

#include "analyses/explain/explained_model.hpp"
#include "fitting/model_support.hpp"
#include "plan/study_gate.hpp"

namespace pansurv {
namespace {

/// Lowers the `people` with each of the `features` to the count in a model, and in the models that feed it.
void count_people_with(const Workspace& workspace, const std::string& model,
                       const std::vector<std::string>& features, std::vector<Index>& people) {
  const FittedModel fitted(workspace.model_path(model));
  const ModelSupport support(fitted);
  for (std::size_t j = 0; j < features.size(); ++j)
    people[j] = smallest_of({people[j], support.people_with(features[j])});
  for (const FittedModel::Input& earlier : fitted.inputs())
    count_people_with(workspace, earlier.name, features, people);
}

/// Adds one model's explanation to the tables.
class ExplanationRows {
 public:
  ExplanationRows(const Workspace& workspace, std::string model, Index top)
      : model_(std::move(model)),
        file_(Hdf5File::open(explanation_path(workspace, model_))),
        support_(FittedModel(workspace.model_path(model_))),
        top_(top),
        people_(file_.read<Index>("people").at(0)),
        features_(texts("features")),
        groups_of_features_(texts("feature_groups")),
        outcomes_(texts("outcomes")),
        people_with_(features_.size(), not_counted) {
    count_people_with(workspace, model_, features_, people_with_);
  }

  void add_summary(ResultTable& table) const {
    const Eigen::ArrayXd residuals = matrix("residual").col(0);
    const std::vector<Index> worst = largest_places(residuals, 1);
    table.add_row({.people = people_},
                  {model_, texts("method").at(0), texts("people_kind").at(0), people_,
                   file_.read<Index>("eligible").at(0), file_.read<Index>("references").at(0),
                   worst.empty() ? not_a_number : residuals[worst[0]], Index{residuals.isNaN().count()}});
  }

  void add_features(ResultTable& table) const {
    const Matrix<double> importance = matrix("importance"), direction = matrix("direction");
    for (TableEdition& edition : table.editions()) {
      for (Index k = 0; k < std::ssize(outcomes_); ++k) {
        const Eigen::ArrayXd sizes = of_shown_features(edition, importance.col(k));
        const double total = sizes.sum();
        Index rank = 0;
        for (const Index j : largest_places(sizes, top_)) {
          if (sizes[j] == 0) break;
          edition.add_row(basis_of(k, people_with_[j]),
                          {model_, outcomes_[k], ++rank, features_[j], groups_of_features_[j], sizes[j],
                           sizes[j] / total, direction(j, k)});
        }
      }
    }
  }

  void add_landmarks(ResultTable& table) const {
    if (!file_.has("landmark_importance")) return;
    const auto landmarks = file_.read<double>("landmarks"), all = file_.read<double>("landmark_importance");
    const auto people = file_.read<Index>("landmark_people");
    const Index features = std::ssize(features_), outcomes = std::ssize(outcomes_);
    for (TableEdition& edition : table.editions()) {
      for (Index n = 0; n < std::ssize(landmarks) * outcomes; ++n) {
        const Index l = n / outcomes, k = n % outcomes;
        const Eigen::ArrayXd sizes = of_shown_features(
            edition, Matrix<double>::Map(&all[l * features * outcomes], features, outcomes).col(k));
        Index rank = 0;
        for (const Index j : largest_places(sizes, top_)) {
          if (sizes[j] == 0) break;
          Basis basis = basis_of(k, people_with_[j]);
          basis.cell = people[l];
          edition.add_row(basis, {model_, landmarks[l], outcomes_[k], ++rank, features_[j],
                                  groups_of_features_[j], sizes[j], sizes[j] / sizes.sum()});
        }
      }
    }
  }

  void add_groups(ResultTable& table) const {
    const auto groups = texts("groups");
    const Matrix<double> importance = matrix("group_importance");
    std::map<std::string, Index> people_in;
    for (std::size_t j = 0; j < features_.size(); ++j)
      people_in[groups_of_features_[j]] = std::max(people_in[groups_of_features_[j]], people_with_[j]);
    for (TableEdition& edition : table.editions()) {
      for (Index k = 0; k < std::ssize(outcomes_); ++k) {
        double total = 0;
        for (Index g = 0; g < importance.rows(); ++g)
          total += edition.shows(basis_of(k, people_in[groups[g]])) ? importance(g, k) : 0;
        for (Index g = 0; g < importance.rows(); ++g) {
          edition.add_row(basis_of(k, people_in[groups[g]]),
                          {model_, outcomes_[k], groups[g], importance(g, k), importance(g, k) / total});
        }
      }
    }
  }

  void add_categories(ResultTable& table) const {
    const auto categories = texts("categories"), of_outcomes = texts("outcome_categories");
    const Matrix<double> importance = matrix("importance"), shares = matrix("category_importance");
    for (TableEdition& edition : table.editions()) {
      std::set<std::string> shown;
      for (Index k = 0; k < std::ssize(outcomes_); ++k) {
        if (edition.shows(basis_of(k)) && importance.col(k).sum() > 0) shown.insert(of_outcomes[k]);
      }
      for (Index c = 0; c < std::ssize(categories); ++c) {
        if (!shown.contains(categories[c])) continue;
        const Eigen::ArrayXd sizes = of_shown_features(edition, shares.col(c));
        Index rank = 0;
        for (const Index j : largest_places(sizes, top_)) {
          if (!(sizes[j] > 0)) continue;
          edition.add_row({.people = people_, .group = people_with_[j], .listed = true},
                          {model_, categories[c], ++rank, features_[j], groups_of_features_[j], sizes[j]});
        }
      }
    }
  }

  /// Each dot is a mean over people with neighbouring attributions; `value` is their feature's mean
  /// percentile.
  void add_beeswarms(ResultTable& table) const {
    constexpr Index most_people = 2000;
    if (!file_.has("beeswarm/outcome")) return;
    const auto outcomes = file_.read<Index>("beeswarm/outcome"),
               features = file_.read<Index>("beeswarm/feature");
    const auto attributions = file_.read<double>("beeswarm/attribution"),
               levels = file_.read<double>("beeswarm/level");
    const Shape shape = file_.shape("beeswarm/attribution");
    const std::vector<Index> people(shape[2], std::min(people_, most_people) / shape[2]);
    for (TableEdition& edition : table.editions()) {
      const std::vector<Range> pools = edition.pools(people);
      for (Index swarm = 0; swarm < std::ssize(features); ++swarm) {
        const Index k = outcomes[swarm / shape[1]], j = features[swarm];
        for (const Range pool : pools) {
          const auto mean = [&](const std::vector<double>& dots) {
            return as_array(&dots[swarm * shape[2] + pool.begin], pool.size()).mean();
          };
          if (std::isnan(mean(attributions))) continue;
          edition.add_row(basis_of(k, people_with_[j]),
                          {model_, outcomes_[k], features_[j], mean(levels), mean(attributions)});
        }
      }
    }
  }

  void add_pairs(ResultTable& table) const {
    constexpr Index nearest = 5;
    if (!file_.has("multimorbidity")) return;
    const Matrix<double> observed = matrix("multimorbidity/observed"),
                         expected = matrix("multimorbidity/expected");
    Matrix<double> similarity = matrix("multimorbidity/similarity");
    similarity.diagonal().setConstant(not_a_number);
    for (TableEdition& edition : table.editions()) {
      for (Index a = 0; a < similarity.rows(); ++a) {
        for (const Index b : largest_places(similarity.row(a).transpose(), nearest)) {
          if (!edition.shows(basis_of(b))) continue;
          const auto both = static_cast<Index>(observed(a, b));
          const auto of_first = static_cast<Index>(observed(a, a)),
                     of_second = static_cast<Index>(observed(b, b));
          const Quantity by_chance{.value = expected(a, b), .cell = smallest_of({of_first, of_second})};
          const Quantity ratio{
              .value = observed(a, b) / expected(a, b),
              .cell = smallest_of({both, of_first, of_second, of_first - both, of_second - both})};
          edition.add_row(basis_of(a),
                          {model_, outcomes_[a], outcomes_[b], similarity(a, b), both, by_chance, ratio});
        }
      }
    }
  }

  void add_neighbours(ResultTable& table) const {
    if (!file_.has("neighbours")) return;
    const auto covariates = texts("neighbours/covariate"), measures = texts("neighbours/measure");
    const auto sizes = file_.read<Index>("neighbours/k"), people = file_.read<Index>("neighbours/people");
    const Matrix<double> values = matrix("neighbours/value"), baselines = matrix("neighbours/baseline");
    for (Index v = 0; v < values.rows(); ++v) {
      const auto quantity = [&](double value) {
        if (measures[v] != "accuracy" || std::isnan(value)) return Quantity{value};
        return Quantity::proportion(std::llround(value * static_cast<double>(people[v])), people[v])
            .at(value);
      };
      for (Index s = 0; s < values.cols(); ++s) {
        table.add_row({.people = people[v]}, {model_, covariates[v], measures[v], sizes[s],
                                              quantity(values(v, s)), quantity(baselines(v, 0))});
      }
    }
  }

  /// Means over those of a group's terms that have both measures.
  void add_imputation(ResultTable& table) const {
    if (!file_.has("imputation")) return;
    const auto groups = texts("imputation/group"), hidden = texts("imputation/hidden");
    const Matrix<double> correlations = matrix("imputation/correlation"),
                         explained = matrix("imputation/r_squared");
    const Matrix<double> cells = matrix("imputation/cells");
    for (TableEdition& edition : table.editions()) {
      for (Index h = 0; h < std::ssize(hidden); ++h) {
        std::map<std::string, Eigen::Array3d> sums;
        for (Index t = 0; t < std::ssize(groups); ++t) {
          Eigen::Array3d& sum = sums.try_emplace(groups[t], Eigen::Array3d::Zero()).first->second;
          const Eigen::Array3d own{1, correlations(t, h), explained(t, h)};
          if (!own.hasNaN() && edition.shows({.people = static_cast<Index>(cells(t, h))})) sum += own;
        }
        for (const auto& [group, sum] : sums) {
          edition.add_row({.people = people_}, {model_, hidden[h], group, static_cast<Index>(sum[0]),
                                                sum[1] / sum[0], sum[2] / sum[0]});
        }
      }
    }
  }

 private:
  std::vector<std::string> texts(const std::string& name) const { return file_.read<std::string>(name); }
  Matrix<double> matrix(const std::string& name) const {
    const Shape shape = file_.shape(name);
    return Matrix<double>::Map(file_.read<double>(name).data(), shape.at(0), shape.size() > 1 ? shape[1] : 1);
  }

  /// What a model learnt from a few cases, or of a feature that few people have, describes those people.
  Basis basis_of(Index outcome, Index people_with_feature = not_counted) const {
    Basis basis = support_.of_outcome(outcomes_[outcome]);
    basis.group = people_with_feature;
    basis.cell = people_;
    basis.listed = true;
    return basis;
  }

  /// With zeros for the withheld features, so that neither a rank nor a share shows where they stand.
  Eigen::ArrayXd of_shown_features(const TableEdition& edition, Eigen::ArrayXd values) const {
    for (Index j = 0; j < values.size(); ++j) {
      if (!edition.shows({.people = people_, .group = people_with_[j]})) values[j] = 0;
    }
    return values;
  }

  std::string model_;
  Hdf5File file_;
  ModelSupport support_;
  Index top_;
  Index people_;
  std::vector<std::string> features_, groups_of_features_, outcomes_;
  std::vector<Index> people_with_;  ///< by feature
};

}  // namespace

std::filesystem::path explanation_path(const Workspace& workspace, const std::string& model) {
  return workspace.output() / "explanations" / (model + ".h5");
}

void write_explanation_tables(const Workspace& workspace, const std::vector<std::string>& models, Index top) {
  using enum ColumnType;
  Gate gate = gate_of(workspace.study);
  ResultTable& summary = gate.table("explained", {{"model", text},
                                                  {"method", text},
                                                  {"people_kind", text},
                                                  {"people", count},
                                                  {"eligible", count},
                                                  {"references", integer},
                                                  {"largest_residual", estimate},
                                                  {"unexplained_outcomes", integer}});
  ResultTable& features = gate.table("attributions", {{"model", text},
                                                      {"outcome", text},
                                                      {"rank", integer},
                                                      {"feature", text},
                                                      {"group", text},
                                                      {"importance", estimate},
                                                      {"share", estimate},
                                                      {"direction", estimate}});
  ResultTable& landmarks = gate.table("attribution_landmarks", {{"model", text},
                                                                {"landmark", number},
                                                                {"outcome", text},
                                                                {"rank", integer},
                                                                {"feature", text},
                                                                {"group", text},
                                                                {"importance", estimate},
                                                                {"share", estimate}});
  ResultTable& groups = gate.table(
      "attribution_groups",
      {{"model", text}, {"outcome", text}, {"group", text}, {"importance", estimate}, {"share", estimate}});
  ResultTable& categories = gate.table("attribution_categories", {{"model", text},
                                                                  {"category", text},
                                                                  {"rank", integer},
                                                                  {"feature", text},
                                                                  {"group", text},
                                                                  {"share", estimate}});
  ResultTable& beeswarms = gate.table("beeswarm", {{"model", text},
                                                   {"outcome", text},
                                                   {"feature", text},
                                                   {"value", estimate},
                                                   {"attribution", estimate}});
  ResultTable& pairs = gate.table("multimorbidity", {{"model", text},
                                                     {"outcome", text},
                                                     {"other", text},
                                                     {"similarity", estimate},
                                                     {"observed", count},
                                                     {"expected", estimate},
                                                     {"ratio", estimate}});
  ResultTable& neighbours = gate.table("latent_neighbours", {{"model", text},
                                                             {"covariate", text},
                                                             {"measure", text},
                                                             {"neighbours", integer},
                                                             {"value", estimate},
                                                             {"baseline", estimate}});
  ResultTable& imputation = gate.table("latent_imputation", {{"model", text},
                                                             {"hidden", text},
                                                             {"group", text},
                                                             {"terms", integer},
                                                             {"correlation", estimate},
                                                             {"r_squared", estimate}});
  for (const std::string& model : models) {
    const ExplanationRows rows(workspace, model, top);
    rows.add_summary(summary);
    rows.add_features(features.keep_if_empty());
    rows.add_landmarks(landmarks);
    rows.add_groups(groups.keep_if_empty());
    rows.add_categories(categories);
    rows.add_beeswarms(beeswarms);
    rows.add_pairs(pairs);
    rows.add_neighbours(neighbours);
    rows.add_imputation(imputation);
  }
  gate.publish();
}

}  // namespace pansurv
