#include "analyses/futures/futures_step.hpp"

#include <map>
#include <set>

#include "analyses/futures/past_events.hpp"
#include "analyses/futures/sampled_futures.hpp"
#include "cohort/cohort_writer.hpp"
#include "cohort/landmarks.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/selection.hpp"
#include "models/trajectory/trajectory.hpp"
#include "parallel/progress.hpp"
#include "storage/output_folder.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

/// Every onset is kept of this many of a row's futures.
constexpr int futures_kept = 20;

struct FuturesOptions {
  Index people = 100;
  std::vector<std::string> ids;
  double years = 10;
  int samples = 500;

  void declare(Keys& keys) {
    keys.add("people", people, "The most held-out participants to follow, drawn at random.")
        .at_least(1)
        .at_most(1e6);
    keys.add("ids", ids, "In place of `people`: the ids of the held-out participants to follow.");
    keys.add("years", years, "How far each future runs.").above(0).at_most(100);
    keys.add("samples", samples, "The futures to draw for each person.").at_least(1).at_most(1e6);
  }
};

void check_futures(const Study& study, const CohortOutline& /*outline*/) {
  if (!study.file.has("futures") ||
      std::ranges::any_of(study.models, [](const ModelSpec& spec) { return follows_records(spec.model()); }))
    return;
  bad_input("{}: [futures] needs a model with `type = trajectory`; add one, or remove the section",
            study.file.single("futures").place);
}

/// A person's consecutive rows: one, or one for each landmark.
struct FollowedPerson {
  std::string id;
  Rows rows;
};

/// In the cohort's order, and the same on every rank. Collective.
std::vector<FollowedPerson> people_to_follow(const Workspace& workspace, const ModelSpec& spec,
                                             const FuturesOptions& options) {
  const Rows rows = rows_covered(workspace.world, workspace, spec, workspace.split.test());
  std::vector<std::string> ids;
  workspace.world.agree([&] { ids = workspace.cohort.ids(rows); });
  std::vector<FollowedPerson> people;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (people.empty() || people.back().id != ids[i]) people.push_back({ids[i], {}});
    people.back().rows.push_back(rows[i]);
  }
  if (!options.ids.empty()) {
    std::set<std::string> wanted(options.ids.begin(), options.ids.end());
    std::erase_if(people, [&](const FollowedPerson& person) { return wanted.erase(person.id) == 0; });
    if (wanted.empty()) return people;
    bad_input("{}: model {} scores no held-out participant '{}'; `pansurv predict` scores anyone",
              workspace.study.file.single("futures").where("ids"), spec.name(), *wanted.begin());
  }
  if (std::ssize(people) <= options.people) return people;
  const auto draw = [&](const FollowedPerson& person) {
    return checksum(person.id.data(), person.id.size(), workspace.study.seed());
  };
  std::ranges::nth_element(people, people.begin() + options.people, {}, draw);
  people.resize(options.people);
  std::ranges::sort(people, {}, &FollowedPerson::rows);
  return people;
}

/// What this rank has found, as the columns of the file's four tables.
class FoundFutures {
 public:
  void add_row(const std::string& id, Index row, const SampledFutures& futures, const EventEffects& events) {
    const Index place = std::ssize(rows_);
    ids_.push_back(id);
    rows_.push_back(row);
    years_alive_.push_back(futures.years_alive);
    append(years_free_, futures.years_free);
    append(risks_, futures.risks);
    for (const SampledFutures::Onset& onset : futures.onsets) {
      if (onset.sample >= futures_kept) break;
      onsets_.push_back(onset);
      onset_places_.push_back(place);
    }
    event_places_.insert(event_places_.end(), events.names.size(), place);
    append(event_names_, events.names);
    append(years_ago_, events.years_ago);
    append(effects_, std::span(events.effects.data(), events.effects.size()));
  }

  void add_course(const std::string& id, const RiskCourse& course) {
    course_ids_.insert(course_ids_.end(), course.years.size(), id);
    append(course_years_, course.years);
    append(course_diagnoses_, course.diagnoses);
    append(course_risks_, std::span(course.risks.data(), course.risks.size()));
  }

  /// Collective.
  void write(const Workspace& workspace, Index outcomes, ResultFile& file) {
    const Index before = workspace.world.sum_before(std::ssize(rows_));
    for (std::vector<Index>* places : {&onset_places_, &event_places_}) {
      for (Index& place : *places) place += before;
    }
    file.write_shares("id", ids_);
    if (has_landmarks(workspace.cohort))
      file.write_shares("landmark", landmarks_of(workspace.world, workspace.cohort, rows_));
    file.write_shares("years_alive", years_alive_);
    file.write_shares("years_free", years_free_, {outcomes});
    file.write_shares("risk", risks_, {outcomes});
    file.write_shares("onsets/place", onset_places_);
    file.write_shares("onsets/sample", members_of(onsets_, &SampledFutures::Onset::sample));
    file.write_shares("onsets/outcome", members_of(onsets_, &SampledFutures::Onset::outcome));
    file.write_shares("onsets/years", members_of(onsets_, &SampledFutures::Onset::years));
    file.write_shares("events/place", event_places_);
    file.write_shares("events/name", event_names_);
    file.write_shares("events/years_ago", years_ago_);
    file.write_shares("events/effect", effects_, {outcomes});
    file.write_shares("course/id", course_ids_);
    file.write_shares("course/years", course_years_);
    file.write_shares("course/diagnoses", course_diagnoses_);
    file.write_shares("course/risk", course_risks_, {outcomes});
  }

 private:
  template <class T, class More>
  static void append(std::vector<T>& values, const More& more) {
    values.insert(values.end(), more.begin(), more.end());
  }

  std::vector<std::string> ids_, event_names_, course_ids_, course_diagnoses_;
  Rows rows_;
  std::vector<Index> onset_places_, event_places_;
  std::vector<double> years_alive_, years_ago_, course_years_;
  std::vector<float> years_free_, risks_, effects_, course_risks_;
  std::vector<SampledFutures::Onset> onsets_;
};

void require_futures_fit(const Workspace& workspace, const FuturesOptions& options,
                         const std::vector<FollowedPerson>& people, const Forecaster& forecaster) {
  const Section section = workspace.study.file.single("futures");
  const Pieces& pieces = forecaster.hazards().pieces();
  constexpr double most_steps = 1000, most_cells = 1e7;
  if (options.years > most_steps * pieces.length(0)) {
    bad_input("{}: the model advances by {:.3g} years, and a future may have {} steps; give fewer years",
              section.where("years"), pieces.length(0), most_steps);
  }
  // Each has about a hundred values, which are held until they are written.
  if (static_cast<double>(std::ssize(people) * forecaster.outcomes()) > most_cells) {
    bad_input("{}: with {} outcomes, at most {:.0f} people can be followed", section.where("people"),
              forecaster.outcomes(), std::floor(most_cells / static_cast<double>(forecaster.outcomes())));
  }
}

void write_futures(const Workspace& workspace, const ModelSpec& spec, const FuturesOptions& options,
                   const std::vector<FollowedPerson>& people, ResultFile& file) {
  const Communicator& world = workspace.world;
  const Range mine = world.share(std::ssize(people));
  FoundFutures found;
  Archive description;
  Progress progress(world, "futures of " + spec.name(), static_cast<double>(mine.size()));
  world.agree([&] {
    const FittedModel model(workspace.model_path(spec.name()));
    std::map<int, Forecaster> forecasters;
    const auto forecaster_of = [&](const FollowedPerson& person) -> Forecaster& {
      const int fold = workspace.split.fold_of(person.rows.front());
      return forecasters.try_emplace(fold, workspace, model, fold).first->second;
    };
    require_futures_fit(workspace, options, people, forecaster_of(people.front()));
    description.put("outcomes", model.outcomes());
    description.put_scalar("course/horizon", forecaster_of(people.front()).hazards().network(0).years_ahead);
    for (Index i = mine.begin; i < mine.end; ++i) {
      const FollowedPerson& person = people[i];
      Forecaster& forecaster = forecaster_of(person);
      int done = 0;
      for (const Index row : person.rows) {
        if (spec.data().missing == DataSelection::Missing::drop && !forecaster.is_complete(row)) continue;
        forecaster.load(row);
        Random random(workspace.study.seed(), Purpose::simulation,
                      checksum(person.id.data(), person.id.size()), done);
        found.add_row(person.id, row, {forecaster, options.years, options.samples, random},
                      EventEffects(forecaster));
        if (done++ == 0) found.add_course(person.id, RiskCourse(forecaster));
      }
      progress.update(static_cast<double>(i + 1 - mine.begin));
    }
  });
  found.write(workspace, description.dataset("outcomes").shape.at(0), file);
  description.put_scalar("years", options.years);
  description.put_scalar("samples", options.samples);
  file.write(description);
}

void update_futures(const Workspace& workspace, const ModelSpec& spec) {
  const Communicator& world = workspace.world;
  const std::filesystem::path path = workspace.output() / "futures" / (spec.name() + ".h5");
  const auto options = read_options<FuturesOptions>(workspace.study.file.single("futures"));
  const bool asked = workspace.study.file.has("futures") && follows_records(spec.model());
  const std::vector<FollowedPerson> people =
      asked ? people_to_follow(workspace, spec, options) : std::vector<FollowedPerson>();
  if (people.empty()) {
    if (asked) say(world, "futures of {}: none, since it scores no held-out participant", spec.name());
    return world.on_root([&] { remove_result(path); });
  }
  const double start = seconds_elapsed();
  std::string predictions;
  world.agree([&] {
    predictions = Hdf5File::open(workspace.predictions_path(spec.name())).attribute("fingerprint");
  });
  const Fingerprint fingerprint = build_fingerprint()
                                      .add(predictions)
                                      .add(resolved_options(options))
                                      .add(workspace.study.seed())
                                      .add(workspace.study.evaluate.death);
  const bool current = is_current(world, path, fingerprint);
  if (!current) {
    ResultFile file(world, path, Audience::study_team);
    write_futures(workspace, spec, options, people, file);
    Archive origin;
    origin.put_scalar("predictions_fingerprint", predictions);
    file.write(origin);
    file.publish(workspace.provenance, fingerprint);
  }
  say(world, "futures of {}: {}; {} participants", spec.name(),
      current ? "up to date" : "done in " + describe_seconds(seconds_elapsed() - start), people.size());
}

void run_futures(const Workspace& workspace) {
  check_futures(workspace.study, workspace.cohort.outline());
  for (const ModelSpec& spec : workspace.study.models) update_futures(workspace, spec);
}

void rehearse_futures(const Workspace& workspace) {
  if (!workspace.study.file.has("futures")) return;
  check_futures(workspace.study, workspace.cohort.outline());
  for (const ModelSpec& spec : workspace.study.models) {
    if (follows_records(spec.model()))
      people_to_follow(workspace, spec, read_options<FuturesOptions>(workspace.study.file.single("futures")));
  }
}

}  // namespace

Analysis futures_analysis() {
  return {.section = section_kind<FuturesOptions>("futures",
                                                  "From each `trajectory` model: sampled futures, the "
                                                  "effects of past events, and the course of risks."),
          .explains = true,
          .check = check_futures,
          .run = run_futures,
          .rehearse = rehearse_futures,
          .takes_stored_models = true};
}

}  // namespace pansurv
