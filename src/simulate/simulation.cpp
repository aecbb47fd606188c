#include "simulate/simulation.hpp"

#include "cohort/cohort_writer.hpp"
#include "parallel/progress.hpp"
#include "simulate/life_writer.hpp"
#include "simulate/population.hpp"

namespace pansurv {
namespace {

/// Collects one panel's values from person after person, and stores them as their kind is stored.
class PanelWriter {
 public:
  /// Collective.
  PanelWriter(CohortWriter& writer, const Panel& panel, const std::vector<Column>& all)
      : panel_(panel), columns_(all.begin() + panel.columns.begin, all.begin() + panel.columns.end) {
    if (panel.kind == Panel::Kind::genotypes) {
      group_ = &writer.add_genotypes(panel.group, columns_);
    } else if (panel.kind != Panel::Kind::diagnoses) {
      group_ = &writer.add_group<float>(panel.group, columns_);
    }
  }

  void add(const SimulatedPerson& person) {
    const Range range = panel_.columns;
    const float* values = &person.values[range.begin];
    if (panel_.kind == Panel::Kind::diagnoses) {
      for (const Index one : person.ones) {
        if (one >= range.begin && one < range.end) ones_.push_back(static_cast<int>(one - range.begin));
      }
      first_.push_back(std::ssize(ones_));
    } else if (panel_.kind == Panel::Kind::genotypes) {
      add_calls(values, range.size());
    } else {
      values_.insert(values_.end(), values, values + range.size());
    }
  }

  /// Writes the people added since the last call.
  void write(Range rows) {
    if (!calls_.empty()) group_->write_calls(rows, calls_.data());
    if (!values_.empty()) group_->write(rows, values_.data());
    calls_.clear();
    values_.clear();
  }

  /// Collective.
  void finish(CohortWriter& writer) const {
    if (panel_.kind == Panel::Kind::diagnoses) writer.add_indicators(panel_.group, columns_, first_, ones_);
  }

 private:
  void add_calls(const float* values, Index count) {
    const Index bytes = divide_up(count, 4);
    std::vector<std::uint8_t> spread(4 * bytes);
    std::uint8_t* codes = spread.data();
#pragma omp simd
    for (Index j = 0; j < count; ++j) codes[j] = static_cast<std::uint8_t>(values[j] <= 2 ? values[j] : 3.0F);
    calls_.resize(calls_.size() + bytes);
    std::uint8_t* packed = &calls_[calls_.size() - bytes];
#pragma omp simd
    for (Index b = 0; b < bytes; ++b)
      packed[b] = codes[4 * b] | codes[4 * b + 1] << 2 | codes[4 * b + 2] << 4 | codes[4 * b + 3] << 6;
  }

  Panel panel_;
  std::vector<Column> columns_;
  GroupWriter* group_ = nullptr;
  std::vector<float> values_;
  std::vector<std::uint8_t> calls_;
  std::vector<Index> first_{0};
  std::vector<int> ones_;
};

}  // namespace

void SimulationOptions::declare(Keys& keys) {
  keys.add("participants", participants, "The number of people, who are 40 to 70 years old at baseline.")
      .at_least(1)
      .at_most(1e8);
  keys.add("features", features,
           "The number of features: `age`, `male`, and then normal markers. `auto` is 50, or 2 if other keys "
           "add features.")
      .at_least(2)
      .at_most(1e5)
      .unset_as("auto");
  keys.add("diseases", diseases,
           "The number of diseases, named `disease_1` and so on. The outcome `death` comes on top. `auto` is "
           "20, or as many as "
           "`names` has.")
      .at_least(1)
      .at_most(1e5)
      .unset_as("auto");
  keys.add("names", names,
           "The names of the first diseases. `stroke=0.03` also gives about the share of people who get it.");
  keys.add("categories", categories, "The names of the categories of disease.");
  keys.add("centres", centres, "The levels of the column `centre`. Default: `centre_1` to `centre_8`.");
  keys.add("groups", groups, "Feature groups, which share the `features` equally.");
  keys.add("risk_factors", risk_factors,
           "Adds smoking, blood pressure, lipids and the like to the first group, in clinical units, and "
           "`centre`.");
  keys.add("numbers", numbers, "Groups of normal markers, and their sizes, such as `proteins=2920 urine=4`.");
  keys.add("categorical", categorical, "Groups of categories with two to five levels, and their sizes.");
  keys.add("genotypes", genotypes, "Groups of allele counts, and their sizes.");
  keys.add("diagnoses", diagnoses, "Groups of earlier diagnoses, most of them rare, and their sizes.");
  keys.add("polygenic", polygenic, "A group with one score for each disease, named `GROUP_DISEASE`.");
  keys.add("measured", measured, "Groups that only a share of people have, such as `proteins=0.1`.");
  keys.add("signal", signal,
           "About the variance that each named group adds to a pathway, such as `proteins=0.5`. Default: "
           "one over their number.");
  keys.add(
          "factors", factors,
          "The number of common factors that correlate the groups of `numbers`; with 0 they are independent.")
      .at_least(0)
      .at_most(1e4);
  keys.add("confounding", confounding,
           "The share of the variance of `numbers` that comes from age, sex and centre.")
      .at_least(0)
      .below(1);
  keys.add("correlation", correlation, "The correlation between markers in the same block of ten.")
      .at_least(0)
      .below(1);
  keys.add("missing", missing, "The share of missing values in every tenth marker.").at_least(0).below(1);
  keys.add("causal", causal,
           "How many of the `features` have an effect, and how many of each kind in each further group.")
      .at_least(0);
  keys.add("pathways", pathways,
           "The number of shared causes, each of which has a category of diseases. `auto` is 6, or as many "
           "as `categories` has.")
      .at_least(1)
      .at_most(1000)
      .unset_as("auto");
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
  keys.add("commonest", commonest, "About the highest share of people who get a disease during follow-up.")
      .above(0)
      .below(1);
  keys.add("one_sex", one_sex, "The share of diseases that only one sex can get.").at_least(0).at_most(1);
  keys.add("years", years, "The length of the study. People enter during its first quarter.")
      .above(0)
      .at_most(60);
  keys.choice("times", times, {"days", "continuous"}, "Whole days, with ties; or continuous times.");
  keys.add("raw_files", raw_files,
           "Also writes the cohort under `raw/` as UK Biobank-style files, with a study that imports them.");
  keys.add("lives", lives,
           "Diseases raise each other's hazards, and measurements drift. Their dated records make the groups "
           "`history` and `labs`.");
  keys.add("burden", burden, "With `lives`: scales what a diagnosis adds to whole categories of disease.")
      .at_least(0)
      .at_most(10);
  keys.add("sequelae", sequelae,
           "With `lives`: the number of single diseases whose hazards each diagnosis raises besides.")
      .at_least(0)
      .at_most(10);
  keys.add("measurements", measurements,
           "With `lives`: the number of quantities that are measured repeatedly.")
      .at_least(0)
      .at_most(100);
}

void simulate(const Communicator& comm, const SimulationOptions& options, std::uint64_t seed,
              const std::filesystem::path& path, const Provenance& provenance,
              const Fingerprint& fingerprint) {
  const Population population(options, seed);
  const CohortShape& shape = population.shape();
  std::optional<LifeWriter> lives;
  if (options.lives) lives.emplace(options, shape);
  CohortWriter writer(comm, path, options.participants);
  std::vector<PanelWriter> panels;
  for (const Panel& panel : shape.panels_by_group()) panels.emplace_back(writer, panel, shape.columns);
  GroupWriter* annotations =
      shape.centre.group.empty() ? &writer.add_group<float>("", {shape.centre}) : nullptr;
  const auto pathway_rows =
      writer.file().reserve<float>("truth/pathways", {options.participants, population.pathways()});

  const Range mine = comm.share(options.participants);
  std::vector<std::string> ids;
  FollowUp follow_up = population.empty_follow_up();
  Progress progress(comm, "simulate", static_cast<double>(mine.size()));
  comm.agree([&] {
    SimulatedPerson person;
    for_blocks(mine.size(), std::max<Index>(1, (1 << 20) / std::ssize(shape.columns)), [&](Range block) {
      const Range rows{mine.begin + block.begin, mine.begin + block.end};
      std::vector<float> centres;
      std::vector<float> pathways;
      for (Index row = rows.begin; row < rows.end; ++row) {
        population.draw(row, person, follow_up);
        for (PanelWriter& panel : panels) panel.add(person);
        if (lives) lives->add(person.life);
        centres.push_back(static_cast<float>(person.centre));
        pathways.insert(pathways.end(), person.pathways.begin(), person.pathways.end());
        ids.push_back(std::to_string(1000001 + row));
      }
      for (PanelWriter& panel : panels) panel.write(rows);
      if (annotations != nullptr) annotations->write(rows, centres.data());
      pathway_rows.write(rows, pathways.data());
      progress.update(static_cast<double>(block.end));
    });
  });
  for (const PanelWriter& panel : panels) panel.finish(writer);
  if (lives) lives->write(comm, mine, writer);
  writer.write_people(ids, follow_up, shape.outcomes);
  Archive truth;
  truth.insert("truth", population.truth());
  writer.file().write(truth);
  writer.publish(provenance, fingerprint);
}

}  // namespace pansurv
