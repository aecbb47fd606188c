#include "plan/study.hpp"

#include <algorithm>
#include <sstream>

#include "cohort/landmarks.hpp"
#include "cohort/split.hpp"
#include "core/text.hpp"
#include "features/preprocess_options.hpp"
#include "models/model.hpp"
#include "plan/analysis.hpp"
#include "plan/evaluate_section.hpp"
#include "simulate/simulation.hpp"

namespace pansurv {
namespace {

std::vector<SectionKind> section_kinds(const std::vector<Analysis>& analyses) {
  std::vector<SectionKind> kinds{section_kind<StudyOptions>("", "The keys above the first section.")};
  const auto append = [&](const std::vector<SectionKind>& more) {
    kinds.insert(kinds.end(), more.begin(), more.end());
  };
  append(import_sections());
  append({
      section_kind<SimulationOptions>("simulate",
                                      "A synthetic cohort with known hazards, in place of tables."),
      section_kind<TimeOptions>("time", "The time axis."),
      section_kind<LandmarkOptions>(
          "landmarks",
          "Scores each person at several moments of follow-up, called [landmarks](methods/landmarks.md)."),
      section_kind<SplitOptions>("split", "Who trains, who validates and who is held out."),
      section_kind<PreprocessOptions>("preprocess.NAME",
                                      "Transforms of the feature group NAME, fitted on each fit's training "
                                      "participants and stored in the model."),
      ColumnSet::kind(),
      {"model", true, "A model. Every type has the keys of this table, and those of its own below.",
       [](const Section& section) { return ModelSpec(section).resolved(); }, model_reference},
      section_kind<SearchOptions>(
          "search.NAME",
          "A search over keys of the model NAME, judged by mean C on validation participants. Besides the "
          "keys "
          "below, give any key of the model as choices (`hidden = 256 64 | 512 256 128`) or as a range "
          "(`dropout = 0 .. 0.5`, `learning_rate = 1e-4 .. 1e-2 log`)."),
      section_kind<EvaluateSection>("evaluate",
                                    "Absolute risk, and how the models are judged on test participants."),
      section_kind<SubsetOptions>("subset.NAME", "A named part of the test set that is evaluated too."),
      section_kind<PredictOptions>("predict", "Applies stored models to everyone in this study's tables."),
  });
  for (const Analysis& analysis : analyses) kinds.push_back(analysis.section);
  append(
      {section_kind<Sharing>("sharing", "What the tables and the report may show. A change refits nothing."),
       section_kind<ParallelOptions>("parallel",
                                     "How the work is run. Changing these keys redoes nothing.")});
  return kinds;
}

const SectionKind& kind_of(const Section& section, const std::vector<SectionKind>& kinds) {
  const auto found = std::ranges::find(kinds, section.kind, &SectionKind::kind);
  if (found == kinds.end()) {
    std::vector<std::string> known;
    for (const SectionKind& kind : kinds) {
      if (!kind.kind.empty()) known.push_back(kind.kind);
    }
    bad_input("{}: unknown section [{}]; {}", section.place, section.title(),
              suggest_nearest(section.kind, known));
  }
  if (found->named == section.name.empty()) {
    bad_input("{}: write [{}] as [{}{}]", section.place, section.title(), section.kind,
              found->named ? ".NAME" : "");
  }
  return *found;
}

double seconds_of(const std::string& wall_time, const std::string& where) {
  if (wall_time.empty()) return infinity;
  std::istringstream stream(wall_time);
  double amount = 0;
  std::string unit;
  stream >> amount >> unit;
  const std::map<std::string, double> units{{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  if (!stream || !stream.eof() || amount <= 0 || !units.contains(unit)) {
    bad_input("{}: '{}' is not a length of time; write it like 90s, 45min, 11.5h or 2d", where, wall_time);
  }
  return amount * units.at(unit);
}

/// By the name of a [model] section: its steps, and then the model itself.
using Families = std::map<std::string, std::vector<std::string>>;

/// What `versus` means for one of a model's steps; nothing for the step that the others start from.
std::string versus_of(const Families& families, const std::vector<std::string>& family, std::size_t step,
                      const std::string& word) {
  if (family.size() > 1 && (word == "first" || word == "previous"))
    return step == 0 ? "" : family[word == "first" ? 0 : step - 1];
  const auto other = families.find(word);
  return other != families.end() && other->second.size() == family.size() ? other->second[step] : word;
}

void read_versus(Study& study, const Families& families, const std::vector<std::string>& names) {
  for (const auto& entry : families) {
    for (std::size_t step = 0; step < entry.second.size(); ++step) {
      const ModelSpec& spec = *study.model_named(entry.second[step]);
      const std::string other = versus_of(families, entry.second, step, spec.options().versus);
      if (other.empty()) continue;
      const ModelSpec* found = study.model_named(other);
      if (found == nullptr || !found->predicts_outcomes()) {
        bad_input("{}: no model called '{}' predicts outcomes; {}", spec.section().where("versus"), other,
                  suggest_nearest(other, names));
      }
      study.versus[spec.name()] = other;
    }
  }
}

/// The model that a section's `like` names, or null. `written` has the earlier sections, before their steps
/// were made, and `names` those of all earlier models.
const ModelSpec* model_like(const Study& study, const std::map<std::string, ModelSpec>& written,
                            const Section& section, const std::vector<std::string>& names) {
  const Setting* like = section.find("like");
  if (like == nullptr || like->value.empty()) return nullptr;
  if (const auto found = written.find(like->value); found != written.end()) return &found->second;
  if (const ModelSpec* step = study.model_named(like->value)) return step;
  bad_input("{}: no earlier model is called '{}'; {}", section.where("like"), like->value,
            suggest_nearest(like->value, names));
}

/// A person has a row at each landmark, which the evaluation and the sharing rule must allow for.
void allow_for_landmarks(Study& study) {
  const LandmarkOptions landmarks = LandmarkOptions::read(study.file.single("landmarks"));
  if (std::ranges::count(study.evaluate.by, landmark_column) == 0)
    study.evaluate.by.emplace_back(landmark_column);
  if (study.sharing.on()) study.sharing.min_count *= std::ssize(landmarks.values());
  for (const Section& section : study.file.sections()) {
    if (section.kind != "scan" && section.kind != "describe") continue;
    bad_input(
        "{}: [{}] takes each row for another person, and [landmarks] repeats them; run it in a second study "
        "with `cohort = {}`",
        section.place, section.title(),
        (study.options.cohort.empty() ? study.options.output / "cohort.h5" : study.options.cohort).string());
  }
}

/// A published risk is judged as it is, and beside it as this cohort would have it.
void add_recalibrated_models(Study& study, std::vector<std::string>& names) {
  for (const ModelSpec& spec : std::vector(study.models)) {
    const std::string name = spec.name() + "_recalibrated";
    if (spec.model().traits().published_horizon == 0 || study.model_named(name) != nullptr) continue;
    const Section& section = spec.section();
    study.models.push_back(
        spec.with_settings({{"risk", "recalibrated", section.place, section.base}}).renamed(name));
    names.push_back(name);
  }
}

}  // namespace

void StudyOptions::declare(Keys& keys) {
  keys.add("output", output, "The folder for the results.");
  keys.add("seed", seed, "The seed of all random numbers, such as those of the split.").at_least(0);
  keys.add("cohort", cohort, "The `cohort.h5` of another study, to use in place of tables.");
}

void ParallelOptions::declare(Keys& keys) {
  keys.add("groups", groups,
           "The most groups of ranks that take jobs side by side. Groups are of equal size; `auto` makes as "
           "many as "
           "the jobs and the memory allow.")
      .at_least(1)
      .unset_as("auto");
  keys.add("wall_time", wall_time,
           "Stops at the first checkpoint after this long, such as `45min` or `11.5h`, with status 75.");
  keys.add("checkpoint_minutes", checkpoint_minutes, "How often a long fit saves its state.").at_least(0);
  keys.add("gpu", gpu, "Trains on [GPUs](gpu.md).");
}

Study::Study(StudyFile study_file, const std::vector<Analysis>& known_analyses)
    : file(std::move(study_file)), analyses(&known_analyses) {
  const std::vector<SectionKind> kinds = section_kinds(known_analyses);
  for (const Section& section : file.sections()) kind_of(section, kinds);

  Section top = file.single("");
  if (top.find("output") == nullptr) top.set({"output", options.output, top.place, top.base});
  options = read_options<StudyOptions>(top);
  if (options.output.empty()) options.output = ".";
  models_folder = options.output / "models";
  time = read_options<TimeOptions>(file.single("time"));
  evaluate = EvaluateOptions::read(file.single("evaluate"));
  sharing = read_options<Sharing>(file.single("sharing"));
  parallel = read_options<ParallelOptions>(file.single("parallel"));
  wall_seconds = seconds_of(parallel.wall_time, file.single("parallel").where("wall_time"));
  split = file.single("split");
  read_options<SplitOptions>(split).check(split);
  if (file.has("landmarks")) allow_for_landmarks(*this);

  std::vector<std::string> names;
  Families families;
  std::map<std::string, ModelSpec> written;
  const std::vector<Section> search_sections = file.all("search");
  for (const Section& section : file.all("model")) {
    written.emplace(section.name, ModelSpec(section, model_like(*this, written, section, names)));
    const auto search = std::ranges::find(search_sections, section.name, &Section::name);
    for (const ModelSpec& spec : written.at(section.name).family()) {
      if (model_named(spec.name()) != nullptr)
        bad_input("{}: `steps` makes a second model called {}; rename one", section.place, spec.name());
      families[section.name].push_back(spec.name());
      names.push_back(models.emplace_back(spec).name());
      if (search != search_sections.end()) searches.emplace(spec.name(), SearchSpace(*search, spec, seed()));
    }
  }
  if (!evaluate.horizons.empty()) add_recalibrated_models(*this, names);
  read_versus(*this, families, names);
  for (const Section& section : file.all("columns")) column_sets.emplace(section.name, ColumnSet(section));
  if (!file.has("predict")) {
    evaluate.check_reference(file.single("evaluate"), names);
    evaluate.check_scale(file.single("evaluate"), time.scale);
  }
  for (const Section& section : search_sections) {
    if (!searches.contains(section.name)) {
      bad_input("{}: there is no model '{}' to search for; {}", section.place, section.name,
                suggest_nearest(section.name, names));
    }
  }

  resolved = resolved_options(options);
  for (const SectionKind& kind : kinds) {
    if (kind.kind.empty()) continue;
    std::vector<Section> sections = file.all(kind.kind);
    // These apply whether or not the study mentions them.
    const bool implied =
        kind.kind == "time" || kind.kind == "split" || kind.kind == "evaluate" || kind.kind == "parallel";
    if (sections.empty() && implied) sections.push_back(file.single(kind.kind));
    for (const Section& section : sections) {
      const std::string keys =
          kind.kind == "search"
              ? searches.at(section.name).resolved()
              : (kind.kind == "model" ? written.at(section.name).resolved() : kind.resolve(section));
      resolved += fmt::format("\n[{}]\n{}", section.title(), keys);
    }
  }
}

const ModelSpec* Study::model_named(const std::string& name) const {
  const auto found = std::ranges::find(models, name, &ModelSpec::name);
  return found == models.end() ? nullptr : &*found;
}

std::vector<const ModelSpec*> Study::outcome_models() const {
  std::vector<const ModelSpec*> found;
  for (const ModelSpec& spec : models) {
    if (spec.predicts_outcomes()) found.push_back(&spec);
  }
  return found;
}

std::string Study::reference_of(const std::string& model) const {
  const auto found = versus.find(model);
  return found == versus.end() ? evaluate.reference : found->second;
}

const SearchSpace* Study::search_of(const ModelSpec& model) const {
  const auto found = searches.find(model.name());
  return found == searches.end() ? nullptr : &found->second;
}

std::string parameter_reference(const std::vector<Analysis>& analyses) {
  std::string text = R"(# Parameters

`pansurv parameters` prints this page from the program's own declarations.

A study is a text file of `[sections]`, each with lines of `key = value`. Most studies need only the first
few keys of `[participants]`, `[features]`, `[events]` or `[outcome]`, `[model]` and `[evaluate]`.

- The items of a list are separated by spaces, so put an item that has spaces in quotes.
- In lists of columns, groups and outcomes, `*` matches any text.
- Paths start from the study file's folder, and a `#` at the start of a word starts a comment.
- `--section.key=value` on the command line overrides a key. A path there starts from the working directory.
)";
  for (const SectionKind& kind : section_kinds(analyses)) {
    const std::string title =
        kind.kind.empty() ? "Top level" : fmt::format("`[{}{}]`", kind.kind, kind.named ? ".NAME" : "");
    text += fmt::format("\n## {}\n\n{}\n\n{}", title, kind.help, kind.reference());
  }
  return text;
}

}  // namespace pansurv
