#include "models/scores/clinical_scores.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/text.hpp"
#include "models/score_form.hpp"
#include "models/trees/raw_terms.hpp"
#include "tables/read/cells.hpp"

namespace pansurv {
namespace {

/// In the order of RiskProfile. The first are measurements, and the rest answers.
constexpr std::array<const char*, 9> profile_keys = {"age",    "systolic", "cholesterol", "hdl",  "male",
                                                     "smoker", "diabetes", "treated",     "black"};
constexpr std::size_t measurements = 4;
/// A training mean outside these bounds means another unit, or a transformed column.
constexpr std::array<std::array<double, 2>, measurements> plausible_means = {
    {{18, 110}, {70, 220}, {2, 12}, {0.4, 4}}};

/// How one member of a RiskProfile comes from a person's raw terms.
struct ProfileInput {
  Index term = -1;  ///< negative for an answer that is no for everyone
  bool is_answer = false;
  double factor = 1;
  std::vector<double> yes;  ///< without any, every value but 0
  double fill = not_a_number;

  double of(const double* terms) const {
    if (term < 0) return 0;
    const double value = terms[term];
    if (std::isnan(value) || (!is_answer && value <= 0)) return fill;
    if (!is_answer) return factor * value;
    return (yes.empty() ? value != 0 : std::ranges::count(yes, value) > 0) ? 1 : 0;
  }
};

class EquationScorer : public Scorer {
 public:
  explicit EquationScorer(const Archive& state)
      : equation_(static_cast<RiskEquation>(state.scalar<int>("equation"))),
        outcomes_(state.scalar<Index>("outcomes")) {
    for (std::size_t j = 0; j < profile_keys.size(); ++j) {
      const Archive stored = state.under(profile_keys[j]);
      inputs_.push_back({stored.scalar<Index>("term"), j >= measurements, stored.scalar<double>("factor"),
                         stored.get<double>("yes"), stored.scalar<double>("fill")});
    }
  }

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    scores.resize(terms.rows(), outcomes_);
    for (Index i = 0; i < terms.rows(); ++i) {
      const auto at = [&](int j) { return inputs_[j].of(terms.row(i).data()); };
      scores.row(i).setConstant(
          log_cumulative_hazard(equation_, {at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8)}));
    }
  }

  ScoreForm form() const override {
    FormulaForm form;
    for (const ProfileInput& input : inputs_) {
      if (input.term >= 0 && std::ranges::count(form.terms, input.term) == 0)
        form.terms.push_back(input.term);
    }
    return {std::move(form)};
  }

 private:
  RiskEquation equation_;
  Index outcomes_;
  std::vector<ProfileInput> inputs_;
};

/// The values of a term that training's women, its men, and those of unknown sex have: a few of each at the
/// most, and always the lowest and the highest. Collective.
std::array<std::set<double>, 3> values_by_sex(const FitJob& job, Index term) {
  constexpr std::size_t most = 8;
  std::array<std::set<double>, 3> found;
  job.comm.agree([&] {
    job.encoder.encode(job.training.rows, [&](Range block, const Matrix<double>& terms) {
      for (Index i = 0; i < terms.rows(); ++i) {
        const double male = job.training.follow_up.male[block.begin + i];
        std::set<double>& values = found.at(std::isnan(male) ? 2 : static_cast<std::size_t>(male));
        if (!std::isnan(terms(i, term))) values.insert(terms(i, term));
        if (values.size() > most) values.erase(std::next(values.begin()));
      }
    });
  });
  for (std::set<double>& values : found) {
    for (const double value : job.comm.gather_all(std::vector(values.begin(), values.end())))
      values.insert(value);
  }
  return found;
}

/// For an answer whose values the study does not explain. Sex is read as participants.sex reads it, if the
/// column agrees with that. Otherwise numbers must be 0 and 1, or an amount such as cigarettes a day. Empty
/// for the default rule. Collective.
std::vector<double> unexplained_yes(const FitJob& job, Index term, const Column& column, bool is_sex,
                                    const std::string& where) {
  auto [women, men, all] = values_by_sex(job, term);
  if (is_sex && women.size() == 1 && men.size() == 1 && women != men) return {*men.begin()};
  all.merge(women);
  all.merge(men);
  if (column.categorical || all.empty()) return {};
  const bool binary = all.size() == all.count(0) + all.count(1);
  const bool amount = !is_sex && *all.begin() == 0 && all.size() > 5;
  if (!binary && !amount) {
    bad_input("{}: column '{}' holds codes from {} to {}; after its name, write the values that mean yes",
              where, column.name, *all.begin(), *all.rbegin());
  }
  return {};
}

/// The raw values that the words after a column's name stand for.
std::vector<double> values_meaning_yes(const FitJob& job, const Column& column,
                                       const std::vector<std::string>& words, const std::string& where) {
  std::vector<double> yes;
  const std::vector<std::string> wanted(words.begin() + 1, words.end());
  if (!column.categorical) {
    for (const std::string& word : wanted) {
      if (std::isnan(yes.emplace_back(parse_number(word))))
        bad_input("{}: column '{}' holds numbers, and '{}' is not one", where, column.name, word);
    }
    return yes;
  }
  const auto in_cohort = std::ranges::find(job.cohort.columns(), column.name, &Column::name);
  const auto& known = in_cohort != job.cohort.columns().end() ? in_cohort->levels : column.levels;
  const std::vector<std::string> chosen =
      wanted.empty() ? std::vector<std::string>{"1", "yes", "true"} : wanted;
  if (std::ranges::none_of(known, [&](const std::string& level) { return is_among(level, chosen); })) {
    bad_input("{}: after the column's name, write which of its levels mean yes; it has {}", where,
              joined(known, ", "));
  }
  // No level is numbered -1, and without it an empty list would mean all but the first.
  yes.push_back(-1);
  for (std::size_t level = 0; level < column.levels.size(); ++level) {
    if (is_among(column.levels[level], chosen)) yes.push_back(static_cast<double>(level));
  }
  return yes;
}

/// Gaps get the training mean, or the commoner answer. Collective.
void learn_fills(const FitJob& job, std::vector<ProfileInput>& inputs) {
  std::vector<double> sums(2 * inputs.size());
  job.comm.agree([&] {
    job.encoder.encode(job.training.rows, [&](Range, const Matrix<double>& terms) {
      for (Index i = 0; i < terms.rows(); ++i) {
        for (std::size_t j = 0; j < inputs.size(); ++j) {
          const double value = inputs[j].of(terms.row(i).data());
          sums[2 * j] += std::isnan(value) ? 0 : value;
          sums[2 * j + 1] += std::isnan(value) ? 0 : 1;
        }
      }
    });
  });
  job.comm.sum(sums);
  for (std::size_t j = 0; j < inputs.size(); ++j) {
    const double mean = sums[2 * j] / sums[2 * j + 1];
    inputs[j].fill = inputs[j].is_answer ? static_cast<double>(mean > 0.5) : mean;
    if (inputs[j].is_answer || (mean >= plausible_means.at(j)[0] && mean <= plausible_means.at(j)[1]))
      continue;
    bad_input(
        "{}: {}: the mean of {:.3g} is implausible; check the column, its unit and `lipids`, and set `raw = "
        "yes` if [preprocess] transforms it",
        job.label, profile_keys.at(j), mean / inputs[j].factor);
  }
}

/// Remarks on a use that the equation was not made for. Collective.
FitNotes notes_on_use(const FitJob& job, const std::vector<ProfileInput>& inputs, RiskEquation equation) {
  const bool score2 = equation >= RiskEquation::score2_uncalibrated;
  const int too_old = score2 ? 70 : 80;
  Index outside = 0;
  job.comm.agree([&] {
    job.encoder.encode(job.training.rows, [&](Range, const Matrix<double>& terms) {
      for (Index i = 0; i < terms.rows(); ++i) {
        const double age = inputs[0].of(terms.row(i).data());
        outside += age < 40 || age >= too_old || (score2 && inputs[6].of(terms.row(i).data()) == 1) ? 1 : 0;
      }
    });
  });
  FitNotes notes;
  if (20 * job.comm.sum_of(outside) > job.training.people) {
    notes.add(FitNotes::all, FitNotes::all, NoteKind::remark,
              fmt::format("it is meant for ages 40 to {}{}, and over 5% of these people are not such; "
                          "`where` can leave them out",
                          too_old - 1, score2 ? " without diabetes" : ""));
  }
  if (equation == RiskEquation::score2_uncalibrated)
    notes.add(FitNotes::all, FitNotes::all, NoteKind::remark,
              "without a `region`, these are not the risks of any of SCORE2's charts");
  return notes;
}

bool is_none(const std::vector<std::string>& words) { return words.empty() || words.front() == "none"; }

}  // namespace

void ClinicalScoreModel::declare_inputs(Keys& keys) {
  keys.add("age", inputs_[0], "The column of age, in years.");
  keys.add("systolic", inputs_[1], "The column of systolic blood pressure, in mmHg.");
  keys.add("cholesterol", inputs_[2], "The column of total cholesterol.");
  keys.add("hdl", inputs_[3], "The column of HDL cholesterol.");
  keys.choice("lipids", lipids_, {"mmol/l", "mg/dl"}, "The unit of `cholesterol` and `hdl`.");
  keys.add("male", inputs_[4],
           "The column of sex, and then the values that mean male, such as `sex M`. They can be left out for "
           "0 and 1, for "
           "the levels yes and true, and for the column of participants.sex.");
  keys.add("smoker", inputs_[5], "The column of current smoking, and any values that mean yes.");
  keys.add("diabetes", inputs_[6],
           "The column of diabetes, and any values that mean yes. For any answer, `none` takes it as no for "
           "everyone.");
  risk_.declare(keys);
}

void ClinicalScoreModel::declare_treatment_and_race(Keys& keys) {
  keys.add("treated", inputs_[7],
           "The column of treatment for high blood pressure, and any values that mean yes.");
  keys.add("black", inputs_[8],
           "The column of ethnicity, and any values that mean Black. Everyone else gets the equations for "
           "white people.");
}

std::vector<std::string> ClinicalScoreModel::named_features() const {
  std::vector<std::string> names;
  for (const std::vector<std::string>& words : inputs_) {
    if (!is_none(words)) names.push_back(words.front());
  }
  return names;
}

void ClinicalScoreModel::adapt_terms(const TermsJob& job, Archive& preprocessing) const {
  use_raw_terms(job.features.columns(), preprocessing);
}

Archive ClinicalScoreModel::fit(const FitJob& job) const {
  const CohortOutline features{0, job.encoder.features().columns(), {}};
  std::vector<ProfileInput> inputs(inputs_.size());
  for (std::size_t j = 0; j < inputs.size(); ++j) {
    const std::string where = job.label + ": " + profile_keys.at(j);
    ProfileInput& input = inputs[j];
    input.is_answer = j >= measurements;
    if (input.is_answer && is_none(inputs_[j])) continue;
    if (!input.is_answer && inputs_[j].size() != 1) bad_input("{}: name one column", where);
    input.term = features.column_named(inputs_[j].front(), where);
    const Column& column = features.columns[input.term];
    if (input.is_answer && inputs_[j].size() == 1)
      input.yes = unexplained_yes(job, input.term, column, j == measurements, where);
    if (input.is_answer && input.yes.empty()) input.yes = values_meaning_yes(job, column, inputs_[j], where);
    if (!input.is_answer && column.categorical)
      bad_input("{}: column '{}' holds categories; name one of numbers", where, column.name);
  }
  if (lipids_ == Lipids::mg_dl) inputs[2].factor = inputs[3].factor = 1 / cholesterol_mg_dl_per_mmol_l;
  learn_fills(job, inputs);

  Archive fit;
  notes_on_use(job, inputs, equation()).store_in(fit);
  fit.put_scalar("state/equation", static_cast<int>(equation()));
  fit.put_scalar("state/outcomes", job.outcomes.size());
  for (std::size_t j = 0; j < inputs.size(); ++j) {
    Archive stored;
    stored.put_scalar("term", inputs[j].term);
    stored.put_scalar("factor", inputs[j].factor);
    stored.put("yes", inputs[j].yes);
    stored.put_scalar("fill", inputs[j].fill);
    fit.insert(fmt::format("state/{}", profile_keys.at(j)), std::move(stored));
  }
  return fit;
}

std::unique_ptr<Scorer> ClinicalScoreModel::scorer(const Archive& state) const {
  return std::make_unique<EquationScorer>(state);
}

AscvdModel::AscvdModel() {
  inputs_[7] = {"treated"};
  inputs_[8] = {"black"};
}

void AscvdModel::declare(Keys& keys) {
  keys.choice("version", equation_, {"2013", "2018"},
              "The guideline's equations of 2013, or their revision of 2018.");
  declare_inputs(keys);
  declare_treatment_and_race(keys);
}

void Score2Model::declare(Keys& keys) {
  keys.choice("region", region_, {"none", "low", "moderate", "high", "very_high"},
              "The European risk region that it is recalibrated to.");
  declare_inputs(keys);
}

RiskEquation Score2Model::equation() const {
  return static_cast<RiskEquation>(static_cast<int>(RiskEquation::score2_uncalibrated) +
                                   static_cast<int>(region_));
}

}  // namespace pansurv
