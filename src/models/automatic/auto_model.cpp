#include "models/automatic/auto_model.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "features/bound_columns.hpp"
#include "models/blend/blend_scorer.hpp"
#include "models/blend/blend_weights.hpp"
#include "models/blend/linear_path.hpp"
#include "models/networks/deepsurv.hpp"
#include "models/trees/raw_terms.hpp"
#include "models/trees/tree_models.hpp"
#include "models/trees/tree_scorer.hpp"

namespace pansurv {
namespace {

const std::vector<std::string> member_names{"network", "linear", "trees"};

/// An encoder's terms as columns, so that trees can be grown on what the other members see.
class TermColumns : public ColumnSource {
 public:
  explicit TermColumns(const Encoder& encoder) : encoder_(&encoder), columns_(encoder.terms()) {
    for (std::size_t t = 0; t < columns_.size(); ++t) columns_[t].name = std::to_string(t);
  }

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override {
    encoder_->encode(rows, [&](Range block, const Matrix<double>& terms) {
      for (Index i = 0; i < block.size(); ++i) {
        for (const Index t : columns) *values++ = terms(i, t);
      }
    });
  }

 private:
  const Encoder* encoder_;
  std::vector<Column> columns_;
};

Archive fit_trees_on_terms(const FitJob& job) {
  const TermColumns terms(job.encoder);
  Archive unchanged;
  unchanged.insert("columns", archive_of(terms.columns()));
  use_raw_terms(terms.columns(), unchanged);
  const Encoder encoder(unchanged, terms);
  Checkpoint none;
  return BoostedTreesModel().fit({.comm = job.comm,
                                  .label = job.label,
                                  .seed = job.seed,
                                  .time = job.time,
                                  .cohort = job.cohort,
                                  .encoder = encoder,
                                  .training = job.training,
                                  .validation = job.validation,
                                  .outcomes = job.outcomes,
                                  .budget = job.budget,
                                  .checkpoint = none,
                                  .prepared = job.prepared,
                                  .cohort_outcomes = job.cohort_outcomes});
}

/// The member's state. Only the network, which comes first, keeps checkpoints.
Archive fit_member(const FitJob& job, const std::string& name) {
  if (name == "linear") return fit_linear_path(job);
  return (name == "network" ? DeepSurvModel(DeepSurvModel::LinearPath::no).fit(job) : fit_trees_on_terms(job))
      .take("state");
}

Tuning tuning_of(const std::string& name) {
  if (name == "linear") return Tuning::none;
  return name == "network" ? Tuning::all_outcomes : Tuning::each_outcome;
}

std::unique_ptr<Scorer> member_scorer(const std::string& name, const Archive& state) {
  if (name == "linear") return linear_path_scorer(state);
  return name == "network" ? DeepSurvModel().scorer(state) : tree_scorer(state);
}

std::vector<std::unique_ptr<Scorer>> member_scorers(const Archive& state) {
  std::vector<std::unique_ptr<Scorer>> scorers;
  for (const std::string& name : state.get<std::string>("members"))
    scorers.push_back(member_scorer(name, state.under(name)));
  return scorers;
}

}  // namespace

void AutoModel::declare(Keys& keys) {
  keys.add("members", members_,
           "Any of `network`, `linear` and `trees`. `auto` takes all, but leaves out `linear` beyond 4,096 "
           "terms, and `trees` if terms x outcomes is over 200,000.");
}

std::vector<std::string> AutoModel::members_for(const FitJob& job) const {
  std::vector<std::string> chosen = member_names;
  if (members_ == std::vector<std::string>{"auto"}) {
    if (!linear_path_is_affordable(job)) std::erase(chosen, "linear");
    // Each outcome's own trees search every term, and would then cost many times the other members.
    constexpr Index most_pairs = 200'000;
    if (job.encoder.terms() * job.outcomes.size() > most_pairs) std::erase(chosen, "trees");
    return chosen;
  }
  for (const std::string& name : members_) {
    if (std::ranges::count(member_names, name) == 0)
      bad_input("{}: members: '{}' is not one of {}", job.label, name, joined(member_names, ", "));
  }
  std::erase_if(chosen, [&](const std::string& name) { return std::ranges::count(members_, name) == 0; });
  if (chosen.empty()) bad_input("{}: members: name at least one", job.label);
  return chosen;
}

Archive AutoModel::fit(const FitJob& job) const {
  const std::vector<std::string> members = members_for(job);
  Archive state;
  state.put("members", members);
  std::vector<Tuning> tunings;
  for (const std::string& name : members) {
    state.insert(name, fit_member(job, name));
    tunings.push_back(tuning_of(name));
  }
  const Matrix<double> weights = blend_weights(job, member_scorers(state), tunings);
  state.put_matrix("member_weights", weights);
  Archive fit;
  fit.put("blend/members", members);
  fit.put_matrix("blend/weights", weights);
  fit.insert("state", std::move(state));
  return fit;
}

std::unique_ptr<Scorer> AutoModel::scorer(const Archive& state) const {
  return std::make_unique<BlendScorer>(member_scorers(state), state.matrix<Matrix<double>>("member_weights"));
}

}  // namespace pansurv
