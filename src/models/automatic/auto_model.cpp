#include "models/automatic/auto_model.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "core/text.hpp"
#include "models/automatic/inner_folds.hpp"
#include "models/automatic/members.hpp"
#include "models/blend/blend_scorer.hpp"
#include "models/blend/linear_path.hpp"
#include "models/linear/gpu_terms.hpp"
#include "models/networks/deepsurv.hpp"

namespace pansurv {
namespace {

// The state has each member's view under NAME/view, and its fit on each fold under NAME/0 and so on.

const MemberKind& kind_called(const std::string& name) {
  const auto found = std::ranges::find(member_kinds(), name, &MemberKind::name);
  if (found == member_kinds().end()) fail("a stored model has the unknown member '{}'", name);
  return *found;
}

std::string place_of_fit(const std::string& member, Index fold) { return fmt::format("{}/{}", member, fold); }

/// Each member's mean score over its fits on some of the folds.
Scorers member_scorers(const Archive& state, Range folds) {
  Scorers members;
  for (const std::string& name : state.get<std::string>("members")) {
    MemberView view = MemberView::from(state.under(name + "/view"));
    Scorers fits;
    for (const Index fold : places_in(folds))
      fits.push_back(kind_called(name).scorer(state.under(place_of_fit(name, fold))));
    std::unique_ptr<Scorer> mean = mean_scorer(std::move(fits), std::ssize(view.outcomes));
    members.push_back(view_scorer(std::move(view), std::move(mean), state.scalar<Index>("outcomes")));
  }
  return members;
}

/// Fits each member on each fold, or goes on from the checkpoint. Collective.
Archive fit_members(const FitJob& job, const std::vector<std::string>& members,
                    const std::vector<InnerFold>& folds) {
  Archive state = job.checkpoint.load().value_or(Archive()).take("stack");
  const Index resumed_after = state.has("fits") ? state.scalar<Index>("fits") : 0;
  state.put("members", members);
  state.put_scalar("outcomes", job.outcomes.size());
  state.put_scalar("folds", std::ssize(folds));
  Index fits = 0;
  Checkpoint none;
  for (const std::string& name : members) {
    const MemberKind& kind = kind_called(name);
    const std::unique_ptr<Scorer> first =
        fits > 0 ? kind_called(members[0]).scorer(state.under(place_of_fit(members[0], 0))) : nullptr;
    const MemberView view = kind.view(job, first.get());
    state.insert(name + "/view", view.archive());
    for (Index f = 0; f < std::ssize(folds); ++f) {
      if (++fits <= resumed_after) continue;
      const std::string label = fmt::format(
          "{}, {}{}", job.label, name, folds.size() > 1 ? fmt::format(" {} of {}", f + 1, folds.size()) : "");
      FitCache prepared;
      // Until the first fit is done there is nothing else to keep, so it can have the checkpoint to itself.
      const FitJob own{job.comm,
                       label,
                       Random(job.seed, Purpose::cross_fit, f).bits(),
                       job.time,
                       job.cohort,
                       job.encoder,
                       folds[f].training,
                       folds[f].left_out,
                       job.outcomes,
                       job.budget,
                       fits == 1 ? job.checkpoint : none,
                       prepared,
                       job.cohort_outcomes};
      state.insert(place_of_fit(name, f), kind.fit(own, view));
      job.checkpoint.offer([&] {
        Archive saved;
        saved.insert("stack", state);
        saved.put_scalar("stack/fits", fits);
        return saved;
      });
    }
  }
  Archive finished;
  for (const auto& [name, dataset] : state.datasets()) {
    if (name != "fits") finished.put(name, dataset);
  }
  return finished;
}

/// From those whom each fold left out, and from any validation people whom no fit has used. Collective.
std::vector<WeightEvidence> evidence_of_folds(const FitJob& job, const Archive& state,
                                              const std::vector<InnerFold>& folds,
                                              const std::vector<MemberTraits>& traits) {
  const Index count = std::ssize(folds);
  const Scorers means = count > 1 ? member_scorers(state, {0, count}) : Scorers();
  std::vector<WeightEvidence> total;
  const auto add = [&](const std::vector<WeightEvidence>& more) {
    for (std::size_t k = 0; k < total.size(); ++k) total[k] += more[k];
    if (total.empty()) total = more;
  };
  for (Index f = 0; f < count; ++f) {
    std::vector<WeightEvidence> own =
        weight_evidence(job, folds[f].left_out, member_scorers(state, {f, f + 1}), means);
    discount_tuning(job, traits, own);
    add(own);
  }
  if (count > 1 && job.validation.people > 0) add(weight_evidence(job, job.validation, means));
  return total;
}

}  // namespace

void AutoModel::declare(Keys& keys) {
  keys.add("members", members_,
           "Any of `network`, `linear`, `additive` and `trees`. `auto` takes all, but leaves out `additive` "
           "beyond 500 terms or 200 rare codes, and `linear` beyond 4,096 other terms.");
}

std::vector<std::string> AutoModel::members_for(const FitJob& job) const {
  const bool automatic = members_ == std::vector<std::string>{"auto"};
  std::vector<std::string> known, chosen;
  for (const MemberKind& kind : member_kinds()) {
    known.push_back(kind.name);
    if (automatic ? kind.is_affordable(job) : std::ranges::count(members_, kind.name) > 0)
      chosen.push_back(kind.name);
  }
  for (const std::string& name : members_) {
    if (!automatic && std::ranges::count(known, name) == 0)
      bad_input("{}: members: '{}' is not one of {}", job.label, name, joined(known, ", "));
  }
  if (chosen.empty()) bad_input("{}: members: name at least one", job.label);
  return chosen;
}

void AutoModel::check(const FitJob& job) const {
  for (const std::string& name : members_for(job)) {
    if (name == "network") DeepSurvModel(DeepSurvModel::LinearPath::no).check(job);
    if (name == "linear") require_gpus_hold_linear_path(job);
    if (name == "additive") require_gpus_hold_terms(job, additive_degree * job.encoder.terms(), false);
  }
}

Archive AutoModel::fit(const FitJob& job) const {
  const std::vector<std::string> members = members_for(job);
  const std::vector<InnerFold> folds = folds_of_stack(job);
  Archive state = fit_members(job, members, folds);
  std::vector<MemberTraits> traits;
  for (const std::string& name : members) traits.push_back(kind_called(name).traits);
  const auto evidence = evidence_of_folds(job, state, folds, traits);
  const Matrix<double> weights =
      blend_weights(job, member_scorers(state, {0, std::ssize(folds)}), traits, evidence);
  state.put_matrix("member_weights", weights);
  Archive fit;
  fit.put("blend/members", members);
  fit.put_matrix("blend/weights", weights);
  fit.put_matrix("blend/shares", variance_shares(evidence, weights));
  fit.insert("state", std::move(state));
  return fit;
}

std::unique_ptr<Scorer> AutoModel::scorer(const Archive& state) const {
  return std::make_unique<BlendScorer>(member_scorers(state, {0, state.scalar<Index>("folds")}),
                                       state.matrix<Matrix<double>>("member_weights"));
}

}  // namespace pansurv
