#include "cohort/simulation.hpp"

#include "cohort/cohort_writer.hpp"
#include "cohort/population.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

Range features_of_group(const SimulationOptions& options, Index group) {
  return even_share(options.features, group, std::ssize(options.groups));
}

std::string numbered(const std::string& stem, Index number, Index last) {
  return fmt::format("{}{:0{}}", stem, number, std::to_string(last).size());
}

}  // namespace

void SimulationOptions::declare(Keys& keys) {
  keys.add("participants", participants, "People, aged 40 to 70 at baseline.").at_least(1).at_most(1e8);
  keys.add("features", features, "`age`, `male`, and then normal markers named after their group.")
      .at_least(2)
      .at_most(1e5);
  keys.add("diseases", diseases, "Named `disease_1` and so on. The outcome `death` comes on top.")
      .at_least(1)
      .at_most(1e5);
  keys.add("groups", groups, "Feature groups, which share the features equally.");
  keys.add("correlation", correlation, "Between markers in the same block of ten.").at_least(0).below(1);
  keys.add("missing", missing, "The share of missing values in every tenth marker.").at_least(0).below(1);
  keys.add("causal", causal, "Markers that have an effect.").at_least(0);
  keys.add("pathways", pathways, "Shared causes. Diseases fall into one cluster for each.")
      .at_least(1)
      .at_most(1000);
  keys.add("nonlinear", nonlinear,
           "The share of a pathway's variance that comes from U shapes and interactions.")
      .at_least(0)
      .at_most(1);
  keys.add("effect", effect, "About the standard deviation of a disease's log hazard ratio.")
      .at_least(0)
      .at_most(3);
  keys.add("rarest", rarest, "About the lowest share of people who get a disease during follow-up.")
      .above(0)
      .below(1);
  keys.add("commonest", commonest, "About the highest such share.").above(0).below(1);
  keys.add("one_sex", one_sex, "The share of diseases that only one sex can get.").at_least(0).at_most(1);
  keys.add("years", years, "The length of the study. People enter during its first quarter.")
      .above(0)
      .at_most(60);
  keys.choice("times", times, {"days", "continuous"}, "Whole days, with ties; or continuous times.");
  keys.add("raw_files", raw_files,
           "Also write the cohort under `raw/` as UK Biobank-style files, with a study that imports them.");
}

CohortOutline simulation_outline(const SimulationOptions& options) {
  CohortOutline outline{options.participants, {}, {}};
  if (options.groups.empty() || 2 * std::ssize(options.groups) > options.features) {
    bad_input("simulate.groups: name at least one group, and give each at least two features");
  }
  if (options.raw_files && options.times != SimulationOptions::Times::days)
    bad_input("simulate.raw_files: dates need times = days; set that");
  for (Index g = 0; g < std::ssize(options.groups); ++g) {
    const std::string& group = options.groups[g];
    if (group.empty() || group.find_first_of("/.") != std::string::npos ||
        std::ranges::count(options.groups, group) > 1) {
      bad_input("simulate.groups: '{}' is repeated, or holds a dot or a slash", group);
    }
    const Range features = features_of_group(options, g);
    for (Index j = features.begin; j < features.end; ++j) {
      outline.columns.push_back(
          {numbered(group + "_", j - features.begin + 1, features.size()), group, false, {}});
    }
  }
  outline.columns[0].name = "age";
  outline.columns[1].name = "male";
  Column centre{"centre", "", true, {}};
  for (Index c = 1; c <= Population::centres; ++c)
    centre.levels.push_back(numbered("centre_", c, Population::centres));
  outline.columns.push_back(centre);

  for (Index k = 0; k < options.diseases; ++k) {
    outline.outcomes.push_back({numbered("disease_", k + 1, options.diseases), "",
                                numbered("cluster_", k % options.pathways + 1, options.pathways)});
  }
  outline.outcomes.push_back({"death", "", ""});
  return outline;
}

void simulate(const Communicator& comm, const SimulationOptions& options, std::uint64_t seed,
              const std::filesystem::path& path, const Provenance& provenance,
              const Fingerprint& fingerprint) {
  const CohortOutline outline = simulation_outline(options);
  const Population population(options, seed);
  CohortWriter writer(comm, path, options.participants);
  std::vector<GroupWriter*> groups;
  for (Index g = 0; g < std::ssize(options.groups); ++g) {
    const Range part = features_of_group(options, g);
    groups.push_back(&writer.add_group<float>(
        options.groups[g], {outline.columns.begin() + part.begin, outline.columns.begin() + part.end}));
  }
  GroupWriter& annotations = writer.add_group<float>("", {outline.columns.back()});
  const auto pathway_rows =
      writer.file().reserve<float>("truth/pathways", {options.participants, population.pathways()});

  const Range mine = comm.share(options.participants);
  std::vector<std::string> ids;
  FollowUp follow_up = population.empty_follow_up();
  Progress progress(comm, "simulate", static_cast<double>(mine.size()));
  comm.agree([&] {
    Matrix<float> features;
    Matrix<float> pathways;
    Matrix<float> of_group;
    for_blocks(mine.size(), std::max(1, (1 << 20) / options.features), [&](Range block) {
      const Range rows{mine.begin + block.begin, mine.begin + block.end};
      features.resize(rows.size(), options.features);
      pathways.resize(rows.size(), population.pathways());
      std::vector<float> centres;
      for (Index i = 0; i < rows.size(); ++i) {
        centres.push_back(
            static_cast<float>(population.draw(rows.begin + i, &features(i, 0), &pathways(i, 0), follow_up)));
        ids.push_back(std::to_string(1000001 + rows.begin + i));
      }
      for (Index g = 0; g < std::ssize(groups); ++g) {
        of_group =
            features.middleCols(features_of_group(options, g).begin, features_of_group(options, g).size());
        groups[g]->write(rows, of_group.data());
      }
      annotations.write(rows, centres.data());
      pathway_rows.write(rows, pathways.data());
      progress.update(static_cast<double>(block.end));
    });
  });
  writer.write_people(ids, follow_up, outline.outcomes);
  Archive truth;
  truth.insert("truth", population.truth(outline.columns));
  writer.file().write(truth);
  writer.publish(provenance, fingerprint);
}

}  // namespace pansurv
