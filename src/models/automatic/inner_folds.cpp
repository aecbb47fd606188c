#include "models/automatic/inner_folds.hpp"

namespace pansurv {
namespace {

/// The people of a sample for whom chosen(place) holds. Collective.
template <class Chosen>
Sample some_of(const Communicator& comm, const Sample& whole, const Chosen& chosen) {
  const FollowUp& all = whole.follow_up;
  Sample part;
  FollowUp& kept = part.follow_up;
  kept.classes = all.classes;
  kept.exit_class = all.exit_class;
  for (Index i = 0; i < all.people(); ++i) {
    if (!chosen(i)) continue;
    part.rows.push_back(whole.rows[i]);
    for (const auto member : {&FollowUp::entry, &FollowUp::age, &FollowUp::male, &FollowUp::death})
      (kept.*member).push_back((all.*member)[i]);
    std::copy_n(&all.exit[i * all.classes], all.classes, std::back_inserter(kept.exit));
    std::ranges::copy(all.records_of(i), std::back_inserter(kept.records));
    kept.first_record.push_back(std::ssize(kept.records));
  }
  part.people = comm.sum_of(std::ssize(part.rows));
  return part;
}

}  // namespace

bool cross_fitting_is_affordable(const FitJob& job) {
  // A network's time for each person grows like this sum. The limit is a few seconds of one core a fit.
  constexpr Index overhead = 200, most_work = 20'000'000;
  return job.training.people * (job.encoder.terms() + job.outcomes.size() + overhead) <= most_work;
}

std::vector<InnerFold> folds_of_stack(const FitJob& job) {
  const bool crosses = cross_fitting_is_affordable(job);
  const Index parts = crosses ? 5 : 10, wanted = crosses ? parts : (job.validation.people > 0 ? 0 : 1);
  std::vector<InnerFold> folds;
  for (Index fold = 0; fold < wanted; ++fold) {
    // From a draw's later digits, since its first ones may have chosen a search's validation people.
    const auto is_out = [&](Index i) {
      return static_cast<Index>(job.training.inner_draws[i] * 1e6) % parts == fold;
    };
    InnerFold own{some_of(job.comm, job.training, std::not_fn(is_out)),
                  some_of(job.comm, job.training, is_out)};
    if (own.training.people > 0 && own.left_out.people > 0) folds.push_back(std::move(own));
  }
  if (folds.empty()) folds.push_back({job.training, job.validation});
  return folds;
}

}  // namespace pansurv
