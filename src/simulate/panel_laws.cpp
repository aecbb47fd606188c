#include "simulate/panel_laws.hpp"

#include <cmath>
#include <numbers>

#include "parameters/keys.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// Age and sex, with mean 0 and variance 1.
float standard_age(const SimulatedPerson& person) { return (person.values[0] - 55) / 8.66F; }
float standard_sex(const SimulatedPerson& person) { return (person.values[1] - 0.46F) * 2; }

/// A standard normal liability, of which age, sex and adiposity explain a part. A measurement scales it; an
/// answer counts the cuts below it.
struct RiskFactor {
  const char* name;
  float age, sex, adiposity;
  double weight;
  float mean, deviation;
  std::vector<float> cuts = {};
  const char* levels = "";
};

/// The distributions resemble those of middle-aged British volunteers. Lipids are in mmol/l, pressures in
/// mmHg, lengths in cm and times in hours.
const std::vector<RiskFactor>& risk_factors() {
  static const std::vector<RiskFactor> all = {
      {"ethnicity", -0.2F, 0, 0, 0, 0, 0, {1.5F, 1.8F, 2.2F}, "white asian black other"},
      {"deprivation", -0.1F, 0, 0.1F, 0.2, -1.3F, 3},
      {"smoking", 0.05F, 0.1F, 0, 0.5, 0, 0, {0.12F, 1.25F}, "never former current"},
      {"alcohol", 0.05F, 0.2F, 0, 0.05, 0, 0, {-0.5F, 0.85F}, "rarely weekly daily"},
      {"sleep", 0.05F, 0, 0, 0, 7.1F, 1.1F},
      {"active", 0, 0.05F, -0.2F, -0.1, 0, 0, {-0.1F}},
      {"family_history", 0.1F, 0, 0, 0.15, 0, 0, {0.2F}},
      {"diabetes", 0.2F, 0.15F, 0.4F, 0.3, 0, 0, {1.65F}},
      {"antihypertensive", 0.35F, 0.1F, 0.3F, 0.2, 0, 0, {1.2F}},
      {"lipid_lowering", 0.4F, 0.15F, 0.25F, 0.05, 0, 0, {0.95F}},
      {"height", -0.1F, 0.7F, 0, 0, 168.5F, 9.3F},
      {"bmi", 0.05F, 0.08F, 0.92F, 0.25, 27.4F, 4.4F},
      {"waist", 0.1F, 0.45F, 0.8F, 0.1, 90, 13},
      {"systolic", 0.33F, 0.15F, 0.2F, 0.45, 138, 18},
      {"diastolic", 0.03F, 0.17F, 0.3F, 0.05, 82, 10},
      {"cholesterol", 0.05F, -0.17F, 0, 0.25, 5.7F, 1.1F},
      {"hdl", 0.03F, -0.4F, -0.35F, -0.3, 1.45F, 0.36F},
      {"fasting", 0, 0, 0, 0, 3.8F, 1.2F},
      {"birth_month",
       0,
       0,
       0,
       0,
       0,
       0,
       {-1.38F, -0.97F, -0.67F, -0.43F, -0.21F, 0, 0.21F, 0.43F, 0.67F, 0.97F, 1.38F},
       "1 2 3 4 5 6 7 8 9 10 11 12"},
  };
  return all;
}

/// Of the number of cuts that a standard normal value exceeds.
PanelLaw::Moments moments_of_cuts(const std::vector<float>& cuts) {
  double mean = 0;
  double square = 0;
  for (std::size_t level = 0; level < cuts.size(); ++level) {
    const double above = normal_tail(cuts[level]);
    mean += above;
    square += static_cast<double>(2 * level + 1) * above;
  }
  return {mean, square - mean * mean};
}

float cuts_below(const std::vector<float>& cuts, float value) {
  return static_cast<float>(std::ranges::lower_bound(cuts, value) - cuts.begin());
}

/// The risk factors, and then the centre.
class RiskFactorLaw : public PanelLaw {
 public:
  explicit RiskFactorLaw(Range columns) : columns_(columns) {}

  void draw(Random& random, SimulatedPerson& person) const override {
    const Eigen::ArrayXf noise = normals(random, columns_.size());
    const float adiposity = noise[columns_.size() - 1];
    Index j = 0;
    for (const RiskFactor& f : risk_factors()) {
      const float own = std::sqrt(1 - f.age * f.age - f.sex * f.sex - f.adiposity * f.adiposity);
      const float liability = f.age * standard_age(person) + f.sex * standard_sex(person) +
                              f.adiposity * adiposity + own * noise[j];
      // Bounded below, so that concentrations stay positive.
      person.values[columns_.begin + j++] =
          f.cuts.empty() ? f.mean + f.deviation * std::max(liability, -3.0F) : cuts_below(f.cuts, liability);
    }
    person.values[columns_.begin + j] = static_cast<float>(person.centre);
  }

  Moments moments(Index j) const override {
    const RiskFactor& f = risk_factors().at(j);
    return f.cuts.empty() ? Moments{f.mean, f.deviation * f.deviation} : moments_of_cuts(f.cuts);
  }

 private:
  Range columns_;
};

class NumberLaw : public PanelLaw {
 public:
  NumberLaw(Range columns, double correlation, double confounding, Index centres, Random& random)
      : columns_(columns),
        shared_(static_cast<float>(std::sqrt((1 - confounding) * correlation))),
        own_(static_cast<float>(std::sqrt((1 - confounding) * (1 - correlation)))),
        first_factor_(random.below(1 << 20)),
        shifts_(confounding > 0 ? centres + 2 : 0, columns.size()) {
    for (Index r = 0; r < shifts_.rows(); ++r)
      shifts_.row(r) = static_cast<float>(std::sqrt(confounding / 3)) * normals(random, columns.size());
  }

  void draw(Random& random, SimulatedPerson& person) const override {
    auto values = as_array(&person.values[columns_.begin], columns_.size());
    values = own_ * normals(random, values.size());
    const Index factors = person.factors.size();
    const Eigen::ArrayXf common =
        factors > 0 ? person.factors : normals(random, divide_up(values.size(), correlated_block));
    for_blocks(values.size(), correlated_block, [&](Range block) {
      values.segment(block.begin, block.size()) +=
          shared_ * common[(first_factor_ + block.begin / correlated_block) % common.size()];
    });
    if (shifts_.rows() == 0) return;
    values += (standard_age(person) * shifts_.row(0) + standard_sex(person) * shifts_.row(1) +
               shifts_.row(2 + person.centre))
                  .transpose()
                  .array();
  }

 private:
  Range columns_;
  float shared_;
  float own_;
  Index first_factor_;
  Matrix<float> shifts_;  ///< for age, sex and each centre
};

class ChoiceLaw : public PanelLaw {
 public:
  ChoiceLaw(Range columns, Random& random) : columns_(columns), cuts_(columns.size()) {
    for (Index j = 0; j < columns.size(); ++j) {
      double cut = -1.2;
      for (Index level = 1; level < levels_of_choice(j); ++level)
        cuts_[j].push_back(static_cast<float>(cut += 0.3 + 0.6 * random.uniform()));
    }
  }

  void draw(Random& random, SimulatedPerson& person) const override {
    const Eigen::ArrayXf liability = normals(random, columns_.size());
    for (Index j = 0; j < columns_.size(); ++j)
      person.values[columns_.begin + j] = cuts_below(cuts_[j], liability[j]);
  }

  Moments moments(Index j) const override { return moments_of_cuts(cuts_[j]); }

 private:
  Range columns_;
  std::vector<std::vector<float>> cuts_;
};

/// Independent variants in Hardy-Weinberg proportions, rounded to 1/256 so that one random byte makes a call.
class GenotypeLaw : public PanelLaw {
 public:
  GenotypeLaw(Range columns, Random& random) : columns_(columns) {
    for (Index j = 0; j < columns.size(); ++j) {
      const double frequency = 0.05 + 0.45 * random.uniform();
      two_.push_back(static_cast<std::uint8_t>(std::lround(256 * frequency * frequency)));
      any_.push_back(static_cast<std::uint8_t>(std::lround(256 * frequency * (2 - frequency))));
    }
  }

  void draw(Random& random, SimulatedPerson& person) const override {
    std::vector<std::uint64_t> words(divide_up(columns_.size(), 8));
    for (std::uint64_t& word : words) word = random.bits();
    const auto* draws = reinterpret_cast<const std::uint8_t*>(words.data());
    float* calls = &person.values[columns_.begin];
    const std::uint8_t* any = any_.data();
    const std::uint8_t* two = two_.data();
    const Index count = columns_.size();
#pragma omp simd
    for (Index j = 0; j < count; ++j)
      calls[j] =
          static_cast<float>(static_cast<int>(draws[j] < any[j]) + static_cast<int>(draws[j] < two[j]));
  }

  Moments moments(Index j) const override {
    const double mean = (any_[j] + two_[j]) / 256.0;
    return {mean, (any_[j] + 3 * two_[j]) / 256.0 - mean * mean};
  }

 private:
  Range columns_;
  std::vector<std::uint8_t> any_;
  std::vector<std::uint8_t> two_;
};

/// Independent diagnoses with frequencies that fall by Zipf's law, from a tenth. Since they fall, a geometric
/// skip and a rejection step find a person's few without visiting the rest.
class DiagnosisLaw : public PanelLaw {
 public:
  explicit DiagnosisLaw(Range columns) : columns_(columns) {}

  void draw(Random& random, SimulatedPerson& person) const override {
    for (Index j = 0;; ++j) {
      const double bound = frequency(j);
      j += static_cast<Index>(std::log(random.uniform()) / std::log1p(-bound));
      if (j >= columns_.size()) return;
      if (random.uniform() * bound > frequency(j)) continue;
      person.values[columns_.begin + j] = 1;
      person.ones.push_back(columns_.begin + j);
    }
  }

  Moments moments(Index j) const override { return {frequency(j), frequency(j) * (1 - frequency(j))}; }

 private:
  static double frequency(Index j) { return 0.5 / static_cast<double>(j + 5); }

  Range columns_;
};

}  // namespace

std::unique_ptr<PanelLaw> make_panel_law(const Panel& panel, const SimulationOptions& options, Index centres,
                                         Random& random) {
  switch (panel.kind) {
    case Panel::Kind::risk_factors:
      return std::make_unique<RiskFactorLaw>(panel.columns);
    case Panel::Kind::categorical:
      return std::make_unique<ChoiceLaw>(panel.columns, random);
    case Panel::Kind::genotypes:
      return std::make_unique<GenotypeLaw>(panel.columns, random);
    case Panel::Kind::diagnoses:
      return std::make_unique<DiagnosisLaw>(panel.columns);
    case Panel::Kind::polygenic:
      return std::make_unique<NumberLaw>(panel.columns, 0, 0, centres, random);
    default:
      return std::make_unique<NumberLaw>(panel.columns, options.correlation, options.confounding, centres,
                                         random);
  }
}

std::vector<Column> risk_factor_columns() {
  std::vector<Column> columns;
  for (const RiskFactor& factor : risk_factors()) {
    const std::vector<std::string> levels = split_words(factor.levels);
    columns.push_back({factor.name, "", !levels.empty(), levels});
  }
  return columns;
}

double risk_factor_weight(Index j) { return j < std::ssize(risk_factors()) ? risk_factors()[j].weight : 0; }

// Two from every 64 bits.
Eigen::ArrayXf uniforms(Random& random, Index count) {
  Eigen::ArrayXf values(round_up(count, 2));
  for (Index j = 0; j < values.size(); j += 2) {
    const std::uint64_t bits = random.bits();
    values[j] = static_cast<float>(static_cast<std::uint32_t>(bits));
    values[j + 1] = static_cast<float>(static_cast<std::uint32_t>(bits >> 32));
  }
  return ((values.head(count) + 0.5F) * 0x1p-32F).min(1 - 0x1p-24F);
}

Eigen::ArrayXf normals(Random& random, Index count) {
  const Index pairs = round_up(divide_up(count, 2), 16);
  const Eigen::ArrayXf radius = (-2 * uniforms(random, pairs).log()).sqrt();
  const Eigen::ArrayXf angle = 2 * std::numbers::pi_v<float> * uniforms(random, pairs);
  Eigen::ArrayXf values(2 * pairs);
  values << radius * angle.cos(), radius * angle.sin();
  return values.head(count);
}

}  // namespace pansurv
